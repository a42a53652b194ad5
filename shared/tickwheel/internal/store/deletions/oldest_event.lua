#!lua flags=no-writes
-- Say how far the outbox has been relayed.
-- Returns the time of its oldest event, or false if it is empty.
local redis_keys = require("redis_keys")
local shard = require("shard")

local first = redis.call("XRANGE", redis_keys.OUTBOX, "-", "+", "COUNT", 1)[1]
return shard.reply(first and cmsgpack.unpack(first[2][2])[1] or false)
