#!lua flags=allow-oom
-- Give the writer something to send, unless it has. If Kafka is away, the shard then shows as stalled.
local redis_keys = require("redis_keys")
local shard = require("shard")

if redis.call("XLEN", redis_keys.UNJOURNALLED) == 0 then shard.note_change("intake_mark", "") end
return shard.reply(true)
