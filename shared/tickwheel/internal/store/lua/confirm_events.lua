#!lua flags=allow-oom
-- Remove from the outbox the batches that Kafka has confirmed, and add what they count for to the tallies.
-- Only a caller whose first batch is still the oldest does anything, so each event is counted exactly once.
-- args: batches, their ids; events, how many they held; tallies, each { name, keep_ms, map of field to increase }.
-- Returns whether it did.
local first = call("XRANGE", OUTBOX, "-", "+", "COUNT", 1)[1]
if not first or first[1] ~= args.batches[1] then return reply(false) end
call_with("XDEL", OUTBOX, args.batches)
call("HINCRBY", META, "outbox", -args.events)
for _, tally in ipairs(args.tallies) do
  local key = key_of.tally(tally[1])
  for field, increase in pairs(tally[3]) do call("HINCRBY", key, field, increase) end
  call("PEXPIRE", key, tally[2], "NX")
end
return reply(true)
