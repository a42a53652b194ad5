#!lua flags=no-writes
-- Say who holds keys and who waits for them.
-- args: tenant; and either keys, with waiters, how many to list; or cursor, for one step of a walk over the held keys.
-- Returns for each key { packed holders, ids of waiters, how many wait }; or { the next cursor, names }.
local hash, found = key_of.holders(args.tenant), {}
if not args.keys then
  local scan = call("HSCAN", hash, args.cursor, "COUNT", 500)
  for i = 1, #scan[2], 2 do found[#found + 1] = scan[2][i] end
  return reply({ scan[1], found })
end
for i, key in ipairs(args.keys) do
  local line = key_of.line(args.tenant, key)
  local waiters = call("ZRANGE", line, "-inf", now, "BYSCORE", "LIMIT", 0, args.waiters)
  found[i] = { call("HGET", hash, key) or "", waiters, call("ZCOUNT", line, "-inf", now) }
end
return reply(found)
