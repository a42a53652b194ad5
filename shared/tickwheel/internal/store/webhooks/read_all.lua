#!lua flags=no-writes
-- Read the table of outgoing webhooks. It runs on shard 0.
-- Returns { the time of this reading, in microseconds; the rows }.
local redis_keys = require("redis_keys")
local shard = require("shard")

return shard.reply({ math.floor(shard.clock * 1000), redis.call("HVALS", redis_keys.table("webhooks")) })
