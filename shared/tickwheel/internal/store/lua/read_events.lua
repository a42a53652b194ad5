#!lua flags=no-writes
-- Read the oldest batches of the outbox.
-- args: bytes, after which to stop.
-- Returns a flat list of batch id and batch.
local found, bytes, after = {}, 0, "-"
repeat
  local entries = call("XRANGE", OUTBOX, after, "+", "COUNT", bytes < args.bytes / 8 and #found > 0 and 32 or 2)
  for _, entry in ipairs(entries) do
    if bytes >= args.bytes then break end
    found[#found + 1] = entry[1]
    found[#found + 1] = entry[2][2]
    bytes, after = bytes + #entry[2][2], "(" .. entry[1]
  end
until #entries == 0 or bytes >= args.bytes
return reply(found)
