#!lua flags=allow-oom
-- Copy a queue's pause or rate limit to this shard, where claims check it.
-- args: queue_id; mode?, which is "paused" or "limited"; version, that of the queue's settings.
-- Returns false if a later version is already here.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local version_field = "gate:" .. args.queue_id

if (commands.read_number(redis_keys.META, version_field) or 0) > args.version then return shard.reply(false) end
redis.call("HSET", redis_keys.META, version_field, args.version)
if args.mode then
  redis.call("HSET", redis_keys.QUEUE_MODES, args.queue_id, args.mode)
else
  redis.call("HDEL", redis_keys.QUEUE_MODES, args.queue_id)
end
if args.mode ~= "paused" then
  local has_priorities = redis.call("EXISTS", redis_keys.ranked(args.queue_id)) == 1
  if has_priorities then shard.wake("priority", args.queue_id) end
  if has_priorities or redis.call("EXISTS", redis_keys.index("pending", args.queue_id)) == 1 then
    shard.wake("claim", args.queue_id)
  end
end
return shard.reply(true)
