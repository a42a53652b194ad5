#!lua flags=no-writes
-- Count the active schedules of some queues, and pick every n-th.
-- args: queue_ids; stride?, which is n, and without which it only counts; shard, which decides where to start.
-- Returns { how many there are, the ids picked }.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local total, ids = 0, {}
for _, queue_id in ipairs(args.queue_ids) do
  local key = redis_keys.index("active", queue_id)
  local size = redis.call("ZCARD", key)
  if args.stride then
    for rank = (args.shard - total) % args.stride, size - 1, args.stride do
      ids[#ids + 1] = redis.call("ZRANGE", key, rank, rank)[1]
    end
  end
  total = total + size
end
return shard.reply({ total, ids })
