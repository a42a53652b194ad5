#!lua flags=allow-oom
-- Record that Kafka has what read.lua gave, unless another writer has read since.
-- args: position, last_entry, is_whole; progress, flat, fields of the journal's hash.
-- Returns whether it did.
local journal = require("journal")
local redis_keys = require("redis_keys")
local shard = require("shard")
local unjournalled_workflows = require("unjournalled_workflows")

local args = shard.args

if journal.read("position") ~= args.position then return shard.reply(false) end
local ms, number = string.match(args.last_entry, "(%d+)-(%d+)")
redis.call("XTRIM", redis_keys.UNJOURNALLED, "MINID", ms .. "-" .. (number + 1))
journal.write(unpack(args.progress))
if args.is_whole then
  journal.write("whole", args.position)
  redis.call("ZREMRANGEBYSCORE", redis_keys.UNJOURNALLED_STARTS, "-inf", "(" .. args.position)
  unjournalled_workflows.release(args.position)
  shard.wake("journalled")
end
return shard.reply(true)
