#!lua flags=no-writes
-- args: either ids; or limit, for the schedules that need planning; or tenant and owner, for one owner's.
--       progress, to add what the API shows of it.
-- Returns { rows, when planning is next needed or false }. A row is { id, plan, spec, whether any occurrence
-- awaits a verdict, progress }, and progress is { damage, how many rows are in the future, the latest that is not }.
local MOST_BYTES = 4 * 1024 * 1024
local ids = args.ids or args.limit and oldest(PLANNING, now, args.limit)
  or call("ZRANGE", key_of.owned(args.tenant, args.owner), 0, -1)
local rows, bytes = {}, 0
for i, id in ipairs(ids) do
  if args.limit and bytes > MOST_BYTES then break end
  local history, spec = key_of.history(id), call("HGET", SPECS, id)
  local progress = args.progress and {
    call("HGET", DAMAGED, id),
    call("ZCOUNT", history, now + 1, "+inf"),
    tonumber(call("ZRANGE", history, now, "-inf", "BYSCORE", "REV", "LIMIT", 0, 1, "WITHSCORES")[2]) or false,
  } or false
  rows[i] = { id, call("HGET", PLANS, id), spec, call("EXISTS", key_of.returned(id)) == 1, progress }
  bytes = bytes + #(spec or "")
end
return reply({ rows, select(2, head(PLANNING)) or false })
