#!lua flags=no-writes
-- Returns the ids of the queues that have had a job on this shard.
local redis_keys = require("redis_keys")
local shard = require("shard")

return shard.reply(redis.call("SMEMBERS", redis_keys.QUEUE_IDS))
