#!lua flags=allow-oom
-- Make one step of deleting all that a shard holds, but for its header and the state of its rebuild.
-- args: cursor, which is "0" at first.
-- Returns the next cursor, which is "0" at the end.
local journal = require("journal")
local redis_keys = require("redis_keys")
local shard = require("shard")

journal.write("is_cleared", 1)
-- The fences of format 2 go too, and the switch makes them again.
redis.call("BITFIELD", shard.header, "SET", "u4", 4, 0)
local step = redis.call("SCAN", shard.args.cursor, "MATCH", shard.prefix .. "*", "COUNT", 2000)
for _, key in ipairs(step[2]) do
  if key ~= shard.header and key ~= redis_keys.JOURNAL then redis.call("UNLINK", key) end
end
return shard.reply(step[1])
