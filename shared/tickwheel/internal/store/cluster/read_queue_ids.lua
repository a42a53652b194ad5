#!lua flags=no-writes
-- List the queues, unless they are as the caller last saw them. It runs on shard 0.
-- args: revision, from the last reply.
-- Returns { the revision, which rises whenever a queue is made or deleted; the queue ids, or none if it is the same }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local key = redis_keys.table("queues")
-- A deletion takes one from the length, so it counts twice.
local revision = redis.call("HLEN", key) + 2 * (commands.read_number(redis_keys.META, "deleted:queues") or 0)
return shard.reply({ revision, revision == shard.args.revision and {} or redis.call("HKEYS", key) })
