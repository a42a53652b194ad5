#!lua flags=allow-oom
-- Remove from the outbox the batches that Kafka has confirmed, and add their events to the counters.
-- Only a caller whose first batch is still the oldest does anything, so each event is counted exactly once.
-- args: batches, their ids; events, how many they held; counters, each { name, keep_ms, map of field to increase }.
-- Returns whether it did.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local first = redis.call("XRANGE", redis_keys.OUTBOX, "-", "+", "COUNT", 1)[1]
if not first or first[1] ~= args.batches[1] then return shard.reply(false) end
commands.write_many("XDEL", redis_keys.OUTBOX, args.batches)
redis.call("HINCRBY", redis_keys.META, "outbox", -args.events)
for _, counters in ipairs(args.counters) do
  local name, keep_ms, increases = unpack(counters)
  local key = redis_keys.counters(name)
  for field, increase in pairs(increases) do
    redis.call("HINCRBY", key, field, increase)
  end
  redis.call("PEXPIRE", key, keep_ms, "NX")
end
return shard.reply(true)
