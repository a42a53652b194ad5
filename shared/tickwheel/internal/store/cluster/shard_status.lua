#!lua flags=no-writes
-- Say how this shard is doing, for metrics and `tickwheel doctor`.
-- args: damaged, how many damaged schedules to name.
-- Returns the fields of `ShardStatus` in shard_status.py, the last as a list of { id, plan, why }.
local commands = require("commands")
local ownership = require("ownership")
local redis_keys = require("redis_keys")
local shard = require("shard")

local now = shard.now

local function overdue_ms(key)
  -- A score of 0 means "at once", and does not say since when.
  local first = redis.call("ZRANGE", key, "(0", now, "BYSCORE", "LIMIT", 0, 1, "WITHSCORES")
  return now - (tonumber(first[2]) or now)
end

local damaged, sample = {}, redis.call("HRANDFIELD", redis_keys.DAMAGED, shard.args.damaged, "WITHVALUES")
for i = 1, #sample, 2 do
  damaged[#damaged + 1] = { sample[i], redis.call("HGET", redis_keys.PLANS, sample[i]), sample[i + 1] }
end
return shard.reply({
  ownership.owner("planner") ~= false,
  ownership.owner("dispatcher") ~= false,
  commands.read_number(redis_keys.META, "outbox") or 0,
  overdue_ms(redis_keys.PLANNING),
  overdue_ms(redis_keys.NEXT_DUE),
  redis.call("HLEN", redis_keys.DAMAGED),
  damaged,
})
