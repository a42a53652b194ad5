#!lua flags=allow-oom
-- Keep dead letters from moving to Kafka while a backup reads this shard, and read what stands for those that have.
-- args: hold_ms, which is 0 to let them move again; read.
-- Returns what `moved.read_all` does, or false without `read`.
local moved = require("moved")
local redis_keys = require("redis_keys")
local shard = require("shard")

if shard.args.hold_ms > 0 then
  redis.call("SET", redis_keys.MOVES_HELD, 1, "PX", shard.args.hold_ms)
else
  redis.call("DEL", redis_keys.MOVES_HELD)
end
return shard.reply(shard.args.read and moved.read_all())
