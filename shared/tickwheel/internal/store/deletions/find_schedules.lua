#!lua flags=allow-oom
-- Find some of a queue's schedules. A damaged one that was deleted could not be taken off the list, so that is done here.
-- args: queue_id; created_by, a time or "+inf"; limit.
-- Returns for each { id, name }, where the name is "" if it cannot be read.
local commands = require("commands")
local plans = require("plans")
local queue_contents = require("queue_contents")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local found = {}
for _, name in ipairs(queue_contents.SCHEDULES) do
  local key = redis_keys.index(name, args.queue_id)
  for _, id in ipairs(commands.up_to(key, args.created_by, args.limit)) do
    local plan = plans.load(id)
    if redis.call("HEXISTS", redis_keys.PLANS, id) == 0 then redis.call("ZREM", key, id) end
    found[#found + 1] = { id, plan and plan.name or "" }
  end
end
return shard.reply(found)
