#!lua flags=no-writes
-- Say how this shard's journal is doing.
-- Returns { its state, for how many milliseconds the oldest change has waited or false, its hash, flat }.
local journal = require("journal")
local redis_keys = require("redis_keys")
local shard = require("shard")

local oldest = redis.call("XRANGE", redis_keys.UNJOURNALLED, "-", "+", "COUNT", 1)[1]
local waited_ms = oldest and math.max(0, shard.now - oldest[2][4]) or false
return shard.reply({ journal.state(), waited_ms, redis.call("HGETALL", redis_keys.JOURNAL) })
