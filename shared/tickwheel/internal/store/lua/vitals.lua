#!lua flags=no-writes
-- How this shard is doing, for metrics and `tickwheel doctor`.
-- args: damaged, how many damaged schedules to name.
-- Returns the fields of `ShardVitals` in vitals.py, the last as a list of { id, plan, why }.
-- include: owner
local function overdue(key)
  -- A score of 0 means "at once", and does not say since when.
  local first = call("ZRANGE", key, "(0", now, "BYSCORE", "LIMIT", 0, 1, "WITHSCORES")
  return now - (tonumber(first[2]) or now)
end

local named, sample = {}, call("HRANDFIELD", DAMAGED, args.damaged, "WITHVALUES")
for i = 1, #sample, 2 do named[#named + 1] = { sample[i], call("HGET", PLANS, sample[i]), sample[i + 1] } end
return reply({
  owner_of("planner") ~= false, owner_of("dispatcher") ~= false, tonumber(call("HGET", META, "outbox")) or 0,
  overdue(PLANNING), overdue(DUE), call("HLEN", DAMAGED), named,
})
