#!lua flags=no-writes
-- Count the active schedules of some lanes, and pick every n-th.
-- args: lanes; stride, which is n (absent: only count); shard, which decides where to start.
-- Returns { how many there are, the ids picked }.
local total, ids = 0, {}
for _, lane in ipairs(args.lanes) do
  local key = key_of.index("active", lane)
  local size = call("ZCARD", key)
  if args.stride then
    for rank = (args.shard - total) % args.stride, size - 1, args.stride do
      ids[#ids + 1] = call("ZRANGE", key, rank, rank)[1]
    end
  end
  total = total + size
end
return reply({ total, ids })
