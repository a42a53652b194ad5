#!lua flags=no-writes
-- Take one step of the walk over the jobs that were stored in format 1, and so are not in the search index.
-- args: count.
-- Returns false once there are none, or else { where the walk stands, where it goes next, ids }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local cursor = redis.call("GET", redis_keys.UNINDEXED)
return shard.reply(cursor and { cursor, commands.scan("HSCAN", redis_keys.STATES, cursor, shard.args.count) })
