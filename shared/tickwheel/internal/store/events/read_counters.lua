#!lua flags=no-writes
-- Read sets of counters.
-- args: names; fields?, to read only those.
-- Returns for each set a flat list of field and count.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local function read(key)
  if not args.fields then return redis.call("HGETALL", key) end
  local flat = {}
  for i, count in ipairs(commands.read_many(key, args.fields)) do
    if count then
      table.insert(flat, args.fields[i])
      table.insert(flat, count)
    end
  end
  return flat
end

local found = {}
for i, name in ipairs(args.names) do
  found[i] = read(redis_keys.counters(name))
end
return shard.reply(found)
