#!lua
-- Write what export_moved.lua read.
-- args: links; counts, a map from queue id to a map from period to count; keep_ms.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

redis.call("SET", redis_keys.MOVED_LINKS, args.links, "PX", args.keep_ms)
for queue_id, periods in pairs(args.counts) do
  redis.call("SADD", redis_keys.QUEUE_IDS, queue_id)
  for period, count in pairs(periods) do
    redis.call("HSET", redis_keys.moved_counts(queue_id), period, count)
  end
  redis.call("PEXPIRE", redis_keys.moved_counts(queue_id), args.keep_ms)
end
return shard.reply(true)
