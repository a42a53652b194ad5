-- Starts every script. KEYS[1] is the shard's key prefix, hash tag included; ARGV[1] is the named
-- arguments as MessagePack; ARGV[2], given only by tests, stands in for Redis's clock.
local prefix = KEYS[1]
local args = cmsgpack.unpack(ARGV[1])
local call = redis.call

local clock = tonumber(ARGV[2])
if not clock then
  local time = call("TIME")
  clock = time[1] * 1000 + time[2] / 1000
end
local now = math.floor(clock)

-- Every reply carries the clock, from which services keep their estimate of it.
local function reply(value)
  return cmsgpack.pack({ clock, value })
end

-- Lua's unpack fails at 8,000 values. An even size keeps pairs together.
local CHUNK = 2000

local function call_with(command, key, values)
  for first = 1, #values, CHUNK do
    call(command, key, unpack(values, first, math.min(first + CHUNK - 1, #values)))
  end
end

local function read_fields(key, fields)
  if #fields <= CHUNK then
    return #fields > 0 and call("HMGET", key, unpack(fields)) or {}
  end
  local values = {}
  for first = 1, #fields, CHUNK do
    local part = call("HMGET", key, unpack(fields, first, math.min(first + CHUNK - 1, #fields)))
    for i = 1, #part do values[first + i - 1] = part[i] end
  end
  return values
end

-- The lowest member of a sorted set, and its score.
local function head(key)
  local first = call("ZRANGE", key, 0, 0, "WITHSCORES")
  return first[1], tonumber(first[2])
end

local function oldest(key, up_to, limit)
  return call("ZRANGE", key, "-inf", up_to, "BYSCORE", "LIMIT", 0, limit)
end

-- A hint only: own.lua, and a lease's renewal, make up for one that is lost.
local function wake(channel)
  call("PUBLISH", string.match(prefix, "^[^:]*:") .. channel, prefix)
end
