#!lua flags=no-writes
-- Find the schedules of one owner.
-- args: tenant, owner.
-- Returns their ids.
local redis_keys = require("redis_keys")
local shard = require("shard")

return shard.reply(redis.call("ZRANGE", redis_keys.owned(shard.args.tenant, shard.args.owner), 0, -1))
