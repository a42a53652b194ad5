#!lua flags=allow-oom
-- Look up schedules by name, and bind a name to a new id if it still has the one that the caller saw.
-- args: tenant; names, each { name, the id seen or "", the new id or "" to unbind }, or just { name } to look.
-- Returns each name's id, or "".
local redis_keys = require("redis_keys")
local shard = require("shard")

local key = redis_keys.schedule_names(shard.args.tenant)

local function bind(name, seen_id, new_id)
  -- A rename leaves a suffix after the id, as names.py explains.
  local id = string.match(redis.call("HGET", key, name) or "", "^[^@]*")
  if id ~= seen_id then return id end
  if new_id == "" then
    redis.call("HDEL", key, name)
  else
    redis.call("HSET", key, name, new_id)
  end
  return new_id
end

local ids = {}
for i, entry in ipairs(shard.args.names) do
  ids[i] = bind(unpack(entry))
end
return shard.reply(ids)
