#!lua flags=no-writes
-- Returns whether this shard has messages to be carried, or with the argument `or_starters` any starter that is ready.
local redis_keys = require("redis_keys")
local shard = require("shard")

local keys = { redis_keys.MESSAGE_TARGETS, shard.args.or_starters and redis_keys.READY_STARTERS or nil }
return shard.reply(redis.call("EXISTS", unpack(keys)) > 0)
