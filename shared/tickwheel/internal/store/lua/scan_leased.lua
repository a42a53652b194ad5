#!lua flags=no-writes
-- One step of a walk over the running jobs of some lanes. It may name one twice.
-- args: lanes, cursor.
-- Returns for each lane that has any { lane, the next cursor, ids }.
local found = {}
for _, lane in ipairs(args.lanes) do
  local scan, ids = call("ZSCAN", key_of.index("leased", lane), args.cursor, "COUNT", 100), {}
  for i = 1, #scan[2], 2 do ids[#ids + 1] = scan[2][i] end
  if #ids > 0 or scan[1] ~= "0" then found[#found + 1] = { lane, scan[1], ids } end
end
return reply(found)
