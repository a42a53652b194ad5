#!lua flags=no-writes
-- Say where take.lua would find work.
-- args: lanes, a map from lane to its due_by, and those of shelves.lua.
-- Returns a list of { lane, the due time of its oldest such job }.
-- include: shelves
local found = {}
for lane, due_by in pairs(args.lanes) do
  local _, due = head(key_of.index("pending", lane))
  if due and due > math.min(due_by, now) then due = nil end
  for _, shelf in ipairs(open_shelves(lane)) do due = math.min(due or now, (select(2, head(shelf.key)))) end
  if due and call("HGET", GATES, lane) ~= "paused" then found[#found + 1] = { lane, due } end
end
return reply(found)
