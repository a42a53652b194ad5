#!lua flags=allow-oom
-- Read or change one of the cluster-wide tables (format, tenants, API keys, queues), which live on shard 0.
-- args: table; and to read, fields (absent: all);
--       or to write, field, seen (the value expected, absent for none), value (absent to delete), most?, event?,
--       share?, { a prefix, the most fields that may start with it }.
-- Returns a flat list of field and value; or for a write "ok", "stale", "full" or "share full".
-- include: outbox
local key = key_of.table(args.table)
if not args.field then
  if not args.fields then return reply(call("HGETALL", key)) end
  local found = {}
  for i, value in ipairs(read_fields(key, args.fields)) do
    if value then
      table.insert(found, args.fields[i])
      table.insert(found, value)
    end
  end
  return reply(found)
end

if call("HGET", key, args.field) ~= (args.seen or false) then return reply("stale") end
if args.most and not args.seen and call("HLEN", key) >= args.most then return reply("full") end
if args.share and not args.seen then
  local start, room = args.share[1], args.share[2]
  for _, field in ipairs(call("HKEYS", key)) do
    if string.sub(field, 1, #start) == start then room = room - 1 end
  end
  if room <= 0 then return reply("share full") end
end
if args.value then call("HSET", key, args.field, args.value) else call("HDEL", key, args.field) end
if args.event then announce(args.event) end
return reply("ok")
