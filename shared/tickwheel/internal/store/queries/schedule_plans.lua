#!lua flags=no-writes
-- Count the schedules in some indexes, and read the plans of a stretch of them. A plan is small, and has the name.
-- args: queue_ids; indexes, of "active" and "paused"; skip and count, which choose the stretch.
-- Returns { how many there are, a flat list of id and plan }.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local total, found = 0, {}
for _, queue_id in ipairs(args.queue_ids) do
  for _, index in ipairs(args.indexes) do
    local key = redis_keys.index(index, queue_id)
    local first, last = math.max(0, args.skip - total), args.skip + args.count - total - 1
    for _, id in ipairs(first <= last and redis.call("ZRANGE", key, first, last) or {}) do
      found[#found + 1] = id
      found[#found + 1] = redis.call("HGET", redis_keys.PLANS, id) or ""
    end
    total = total + redis.call("ZCARD", key)
  end
end
return shard.reply({ total, found })
