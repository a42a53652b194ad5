#!lua flags=no-writes
-- Read the end of a job's log lines.
-- args: id; after, the number of the last line that is not wanted; tail?, the most lines that are.
-- Returns { `after`, or a higher number if `tail` calls for one; the chunks from there on, and perhaps earlier ones }.
local log_heads = require("log_heads")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local count = log_heads.read(args.id).count
local after = math.max(args.after, count - (args.tail or count))
-- Each chunk holds at least one line.
local chunks = after < count and redis.call("LRANGE", redis_keys.log_lines(args.id), after - count, -1) or {}
return shard.reply({ after, chunks })
