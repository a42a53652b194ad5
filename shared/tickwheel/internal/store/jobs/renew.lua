#!lua flags=allow-oom
-- Extend leases, for the attempts that still hold them. A lease's end is its job's score in the index "leased".
-- args: ids and their leases, side by side; and those of lua_lib/leases.lua.
-- Returns the exceptions, flat: a job's place, and then "lost", or "stop" if it is renewed but has been cancelled.
local commands = require("commands")
local flags = require("flags")
local jobs = require("jobs")
local leases = require("leases")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local scores_by_queue, exceptions = {}, {}
for i, job in ipairs(jobs.load_many(args.ids)) do
  local is_held = jobs.holds_lease(job, args.leases[i])
  if is_held then
    scores_by_queue[job.queue_id] = scores_by_queue[job.queue_id] or {}
    table.insert(scores_by_queue[job.queue_id], leases.end_for(job))
    table.insert(scores_by_queue[job.queue_id], job.id)
  end
  if not is_held or flags.has(job, flags.STOP) then
    table.insert(exceptions, i - 1)
    table.insert(exceptions, is_held and "stop" or "lost")
  end
end
for queue_id, scores in pairs(scores_by_queue) do
  commands.write_many("ZADD", redis_keys.index("leased", queue_id), scores)
end
return shard.reply(exceptions)
