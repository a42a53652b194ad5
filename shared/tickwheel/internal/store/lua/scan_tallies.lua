#!lua flags=no-writes
-- Read about `count` counters of some tallies, in the order of their names, for tallies too big to read at once.
-- args: names, count; place and cursor, where the last call stopped (1 and "0" at first).
-- Returns { for each part read { its name's place, flat list of field and count }, next place, next cursor }.
local parts, left, place, cursor = {}, args.count, args.place, args.cursor
while place <= #args.names and left > 0 do
  local scanned = call("HSCAN", key_of.tally(args.names[place]), cursor, "COUNT", left)
  if #scanned[2] > 0 then parts[#parts + 1] = { place, scanned[2] } end
  cursor, left = scanned[1], left - #scanned[2] / 2
  if cursor == "0" then place = place + 1 end
end
return reply({ parts, place, cursor })
