#!lua flags=no-writes
-- Read fields of workflows' hashes.
-- args: wanted, flat: a workflow's id, and a field.
-- Returns their values, with false for each that is missing. It stops after about a megabyte.
local bodies = require("bodies")
local redis_keys = require("redis_keys")
local shard = require("shard")

local wanted, found, bytes = shard.args.wanted, {}, 0
for i = 1, #wanted, 2 do
  if bytes >= bodies.MOST_BYTES then break end
  local value = redis.call("HGET", redis_keys.workflow(wanted[i]), wanted[i + 1])
  found[#found + 1], bytes = value, bytes + #(value or "")
end
return shard.reply(found)
