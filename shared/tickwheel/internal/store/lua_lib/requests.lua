-- The replies that are kept for the repeats of requests with an Idempotency-Key. None is dropped before its time, so a
-- tenant whose replies take too much room is refused further requests instead.
-- The script must have the arguments `keep_request_ms` and `request_room`, a tenant's bytes on this shard.
local changes = require("changes")
local redis_keys = require("redis_keys")
local shard = require("shard")

local requests = {}

-- This is about what Redis takes for a key that expires, with its name.
local BYTES_BESIDE = 160
local MINUTE_MS = 60000
local used, added = {}, {}

function requests.read(name)
  local packed = redis.call("GET", redis_keys.request(name))
  return packed and cmsgpack.unpack(packed)
end

-- Bytes are counted under the minute by which their replies will have expired.
local function read_used(tenant)
  local key, total = redis_keys.request_bytes(tenant), 0
  local minutes = redis.call("HGETALL", key)
  for i = 1, #minutes, 2 do
    if minutes[i] * MINUTE_MS > shard.now then
      total = total + minutes[i + 1]
    else
      redis.call("HDEL", key, minutes[i])
    end
  end
  return total
end

function requests.has_room(tenant)
  used[tenant] = used[tenant] or read_used(tenant)
  return used[tenant] + (added[tenant] or 0) < shard.args.request_room
end

function requests.remember(name, tenant, reply)
  local packed = cmsgpack.pack(reply)
  redis.call("SET", redis_keys.request(name), packed, "PX", shard.args.keep_request_ms)
  shard.note_change("request", name)
  added[tenant] = (added[tenant] or 0) + BYTES_BESIDE + #packed
end

changes.also_write(function()
  for tenant, bytes in pairs(added) do
    local key, keep_ms = redis_keys.request_bytes(tenant), shard.args.keep_request_ms
    if redis.call("HINCRBY", key, math.ceil((shard.now + keep_ms) / MINUTE_MS), bytes) == bytes then
      redis.call("PEXPIRE", key, keep_ms + MINUTE_MS)
    end
  end
end)

return requests
