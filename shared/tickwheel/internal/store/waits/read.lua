#!lua flags=no-writes
-- Read a part of a job's waits, steps, or watchers.
-- args: id; of, which of the three; match, a pattern for the names; cursor.
-- Returns { the next cursor, a flat list of name and value, or of watchers' ids }.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
-- A value can be a quarter of a megabyte.
local command, count = args.of == "watchers" and "SSCAN" or "HSCAN", args.of == "watchers" and 1000 or 16

return shard.reply(redis.call(command, redis_keys[args.of](args.id), args.cursor, "MATCH", args.match, "COUNT", count))
