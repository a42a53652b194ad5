#!lua flags=no-writes
-- Say who holds keys and who waits for them.
-- args: tenant; waiters, how many to list; and either keys, or count, to get only the names of that many held keys.
-- Returns the names; or for each key { packed holders, ids of waiters, how many wait }.
local hash, found = key_of.holders(args.tenant), {}
if not args.keys then
  local cursor = "0"
  repeat
    local scan = call("HSCAN", hash, cursor, "COUNT", 500)
    for i = 1, #scan[2], 2 do found[#found + 1] = scan[2][i] end
    cursor = scan[1]
  until cursor == "0" or #found >= args.count
  return reply(found)
end
for i, key in ipairs(args.keys) do
  local line = key_of.line(args.tenant, key)
  local waiters = call("ZRANGE", line, "-inf", now, "BYSCORE", "LIMIT", 0, args.waiters)
  found[i] = { call("HGET", hash, key) or "", waiters, call("ZCOUNT", line, "-inf", now) }
end
return reply(found)
