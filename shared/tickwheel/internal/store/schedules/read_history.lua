#!lua flags=no-writes
-- Read a schedule's runs, newest first.
-- args: id, skip, count; up_to?, the latest nominal time, which is now if absent.
-- Returns a flat list of row and nominal time. lua_lib/history.lua explains the rows.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key, up_to = redis_keys.history(args.id), args.up_to or shard.now

local rows = redis.call("ZRANGE", key, up_to, "-inf", "BYSCORE", "REV", "LIMIT", args.skip, args.count, "WITHSCORES")
return shard.reply(rows)
