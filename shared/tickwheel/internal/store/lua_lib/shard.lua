-- The call that a script is serving: its shard, its arguments, its time and the shard's format.
-- KEYS[1] is the shard's key prefix, hash tag included. ARGV[1] is the named arguments as MessagePack.
-- ARGV[2] is given only by tests, and stands in for Redis's clock.
local shard = { prefix = KEYS[1], args = cmsgpack.unpack(ARGV[1]), clock = tonumber(ARGV[2]) }

if not shard.clock then
  local time = redis.call("TIME")
  shard.clock = time[1] * 1000 + time[2] / 1000
end
-- Times are whole milliseconds since 1970.
shard.now = math.floor(shard.clock)

-- The header is a string whose first byte is the format. A shard that has none is in format 1.
shard.header = shard.prefix .. "header"
shard.format = math.max(1, redis.call("BITFIELD_RO", shard.header, "GET", "u8", 0)[1])

-- Every reply carries the clock, from which services keep their estimate of it.
function shard.reply(value) return cmsgpack.pack({ shard.clock, value }) end

-- Tell services that this shard has work. The hint may be lost, since they also ask every second or so.
function shard.wake(channel) redis.call("PUBLISH", string.match(shard.prefix, "^[^:]*:") .. channel, shard.prefix) end

-- Tell planners that a queue has jobs to claim, in case HTTP workers wait on it. This hint too may be lost.
function shard.wake_workers(queue_id) redis.call("PUBLISH", string.match(shard.prefix, "^[^:]*:") .. "claim", queue_id) end

return shard
