#!lua flags=no-writes
-- args: lanes; since, the time from which an ending counts as recent.
-- Returns for each lane that has had a job here { lane, counts }, in the order of the fields of `Counts` in listing.py.
local found = {}
for _, lane in ipairs(args.lanes) do
  if call("SISMEMBER", LANES, lane) == 1 then
    local function size(name) return call("ZCARD", key_of.index(name, lane)) end
    local function since(name, at) return call("ZCOUNT", key_of.index(name, lane), at, "+inf") end
    -- To users, a job that has left the wheel early is still scheduled.
    local early = since("pending", now + 1)
    local _, oldest_due = head(key_of.index("pending", lane))
    found[#found + 1] = { lane, {
      (tonumber(call("HGET", WHEELED, lane)) or 0) + early, size("pending") - early + size("waiting"), size("leased"),
      size("completed"), size("dead"), size("cancelled"), size("skipped"),
      size("waiting"), since("completed", args.since), since("dead", args.since), math.max(0, now - (oldest_due or now)),
    } }
  end
end
return reply(found)
