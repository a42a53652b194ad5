#!lua flags=allow-oom
-- Look up schedules by name, and bind a name to a new id if it still has the one that the caller saw.
-- args: tenant; names, each { name, seen id or "", new id or "" to unbind }, or just { name } to look.
-- Returns each name's id, or "".
local key, ids = key_of.names(args.tenant), {}
for i, entry in ipairs(args.names) do
  local name, seen, new = entry[1], entry[2], entry[3]
  ids[i] = call("HGET", key, name) or ""
  if ids[i] == seen then
    ids[i] = new
    if new == "" then call("HDEL", key, name) else call("HSET", key, name, new) end
  end
end
return reply(ids)
