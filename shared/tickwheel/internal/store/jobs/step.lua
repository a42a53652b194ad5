#!lua flags=allow-oom
-- Read the result of a job's step, having first recorded `result` if that is given and the step has none.
-- args: id, lease, name, result?
-- Returns false if the attempt has lost its lease; else { the recorded result, or false }.
local changes = require("changes")
local flags = require("flags")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local job = jobs.load(args.id)
if not jobs.holds_lease(job, args.lease) then return shard.reply(false) end
if args.result then
  redis.call("HSETNX", redis_keys.steps(job.id), args.name, args.result)
  flags.set(job, flags.HAS_LOG_OR_STEPS)
  changes.save(job)
end
return changes.commit({ redis.call("HGET", redis_keys.steps(job.id), args.name) })
