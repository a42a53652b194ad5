#!lua flags=no-writes
-- Read the oldest batches of the outbox.
-- args: bytes, after which to stop.
-- Returns a flat list of batch id and batch.
local redis_keys = require("redis_keys")
local shard = require("shard")

local most_bytes = shard.args.bytes

local found, bytes, after = {}, 0, "-"
repeat
  -- A batch can be large, so many are read at once only when the first ones have proved small.
  local count = #found > 0 and bytes < most_bytes / 8 and 32 or 2
  local entries = redis.call("XRANGE", redis_keys.OUTBOX, after, "+", "COUNT", count)
  for _, entry in ipairs(entries) do
    if bytes >= most_bytes then break end
    local id, batch = entry[1], entry[2][2]
    found[#found + 1] = id
    found[#found + 1] = batch
    bytes, after = bytes + #batch, "(" .. id
  end
until #entries == 0 or bytes >= most_bytes
return shard.reply(found)
