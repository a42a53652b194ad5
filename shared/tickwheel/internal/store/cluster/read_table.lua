#!lua flags=no-writes
-- Read one of the cluster-wide tables: the format, tenants, API keys or queues. It runs on shard 0.
-- args: table; fields?, to read only those.
-- Returns a flat list of field and value.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.table(args.table)

if not args.fields then return shard.reply(redis.call("HGETALL", key)) end
local found = {}
for i, value in ipairs(commands.read_many(key, args.fields)) do
  if value then
    table.insert(found, args.fields[i])
    table.insert(found, value)
  end
end
return shard.reply(found)
