#!lua flags=allow-oom
-- Keep dead letters from moving to Kafka while a backup reads this shard, and read what stands for those that have.
-- args: hold_ms, which is 0 to let them move again; read.
-- Returns { the links or false, a list of { queue id, its counts } }, or false without `read`.
local redis_keys = require("redis_keys")
local shard = require("shard")

if shard.args.hold_ms > 0 then
  redis.call("SET", redis_keys.MOVES_HELD, 1, "PX", shard.args.hold_ms)
else
  redis.call("DEL", redis_keys.MOVES_HELD)
end
if not shard.args.read then return shard.reply(false) end

local counts = {}
for _, queue_id in ipairs(redis.call("SMEMBERS", redis_keys.QUEUE_IDS)) do
  local periods = redis.call("HGETALL", redis_keys.moved_counts(queue_id))
  if #periods > 0 then counts[#counts + 1] = { queue_id, periods } end
end
return shard.reply({ redis.call("GET", redis_keys.MOVED_LINKS), counts })
