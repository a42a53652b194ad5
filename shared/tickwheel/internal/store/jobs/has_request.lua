#!lua flags=no-writes
-- Tell whether the reply to a request is still kept for its repeats.
-- args: request.
-- Returns 1 or 0.
local redis_keys = require("redis_keys")
local shard = require("shard")

return shard.reply(redis.call("EXISTS", redis_keys.request(shard.args.request)))
