-- Reading the bodies of many jobs. Redis copies each byte several times, so a script reads only about a megabyte.
local redis_keys = require("redis_keys")

-- SMALL_AT_ONCE bodies that lack the flag LARGE come to MOST_BYTES at most.
local bodies = { MOST_BYTES = 1024 * 1024, SMALL_AT_ONCE = 128 }

local SMALL_AT_ONCE = bodies.SMALL_AT_ONCE

function bodies.size_of(id) return redis.call("HSTRLEN", redis_keys.BODIES, id) end

-- A body with one more field, which overrides any earlier one of that name. The value must need no escapes.
function bodies.with_field(body, name, value) return string.sub(body, 1, -2) .. ',"' .. name .. '":"' .. value .. '"}' end

-- Read jobs that lack the flag LARGE, until enough has been read. Returns the bodies of the first ids.
function bodies.read_small(ids)
  local found, bytes = {}, 0
  for first = 1, #ids, SMALL_AT_ONCE do
    if bytes >= bodies.MOST_BYTES then break end
    local part = redis.call("HMGET", redis_keys.BODIES, unpack(ids, first, math.min(first + SMALL_AT_ONCE - 1, #ids)))
    for i = 1, #part do
      local body = part[i]
      found[first + i - 1] = body
      if body then bytes = bytes + #body end
    end
  end
  return found
end

return bodies
