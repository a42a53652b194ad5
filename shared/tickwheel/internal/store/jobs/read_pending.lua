#!lua flags=no-writes
-- Read jobs that dispatch.lua left for later, as many as make about a megabyte.
-- args: ids.
-- Returns { states, bodies } for the first of the ids. A job that is no longer pending has false for its body.
local bodies = require("bodies")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local states, found, bytes = {}, {}, 0
for i, id in ipairs(shard.args.ids) do
  if bytes >= bodies.MOST_BYTES then break end
  states[i] = redis.call("HGET", redis_keys.STATES, id)
  local is_pending = states[i] and string.sub(states[i], 1, 1) == statuses.PENDING
  found[i] = is_pending and redis.call("HGET", redis_keys.BODIES, id)
  bytes = bytes + #(found[i] or "")
end
return shard.reply({ states, found })
