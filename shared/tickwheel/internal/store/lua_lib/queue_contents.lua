-- Where a queue's jobs and schedules are listed on a shard.
local commands = require("commands")
local redis_keys = require("redis_keys")

local queue_contents = {
  -- With the wheel before them, these are in the order in which a job passes through them.
  UNFINISHED = { "blocked", "waiting", "prioritized", "pending", "leased" },
  ENDED = { "completed", "dead", "cancelled", "skipped" },
  SCHEDULES = { "active", "paused" },
}

local function size_of(indexes, queue_id)
  local total = 0
  for _, name in ipairs(indexes) do
    total = total + redis.call("ZCARD", redis_keys.index(name, queue_id))
  end
  return total
end

-- Returns the numbers of unfinished and of ended jobs.
function queue_contents.count_jobs(queue_id)
  if redis.call("SISMEMBER", redis_keys.QUEUE_IDS, queue_id) == 0 then return 0, 0 end
  local scheduled = commands.read_number(redis_keys.WHEEL_SIZES, queue_id) or 0
  return scheduled + size_of(queue_contents.UNFINISHED, queue_id), size_of(queue_contents.ENDED, queue_id)
end

function queue_contents.count_schedules(queue_id) return size_of(queue_contents.SCHEDULES, queue_id) end

return queue_contents
