#!lua flags=allow-oom
-- Change one row of a cluster-wide table, provided that it is still as the caller saw it. It runs on shard 0.
-- args: table, field; seen?, the value expected; value?, without which the row is deleted; event?;
--       most?, the limit on rows; share?, { a prefix, the limit on rows whose fields start with it }.
-- Returns "ok", "stale", "full" or "share full".
local events = require("events")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.table(args.table)

local function count_starting_with(prefix)
  local count = 0
  for _, field in ipairs(redis.call("HKEYS", key)) do
    if string.sub(field, 1, #prefix) == prefix then count = count + 1 end
  end
  return count
end

if redis.call("HGET", key, args.field) ~= (args.seen or false) then return shard.reply("stale") end
if not args.seen then
  if args.most and redis.call("HLEN", key) >= args.most then return shard.reply("full") end
  if args.share and count_starting_with(args.share[1]) >= args.share[2] then return shard.reply("share full") end
end
if args.value then
  redis.call("HSET", key, args.field, args.value)
else
  redis.call("HDEL", key, args.field)
  if args.table == "queues" then redis.call("HINCRBY", redis_keys.META, "deleted:queues", 1) end
end
shard.note_change("row", args.table .. "\t" .. args.field)
if args.event then
  events.add(false, unpack(args.event))
  events.write()
end
return shard.reply("ok")
