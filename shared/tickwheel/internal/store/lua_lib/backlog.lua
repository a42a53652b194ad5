-- Counting the jobs of a queue that are due and have not started, as users see them.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local now = shard.now
local backlog = {}

-- A job that is still in a bucket before this second is overdue, and users see it as pending.
-- `is_overdue` in ../jobs/state.py has the same rule.
backlog.FIRST_TIMELY_SECOND = math.floor(now / 1000) - 2

-- After a long outage there is a bucket for each second, so only this many are counted, and stand for the rest.
local MOST_BUCKETS = 300

-- Returns how many jobs are overdue, and since when the first has been.
function backlog.overdue(queue_id, wheel_size)
  local buckets = redis_keys.buckets(queue_id)
  local late = wheel_size > 0 and redis.call("ZCOUNT", buckets, "-inf", backlog.FIRST_TIMELY_SECOND - 1) or 0
  if late == 0 then return 0, now end
  local since, timely =
    tonumber(redis.call("ZSCORE", redis_keys.NEXT_DUE, queue_id)), redis.call("ZCARD", buckets) - late

  local function count(first_rank, ranks)
    local counted, total = math.min(ranks, MOST_BUCKETS), 0
    for step = 0, counted - 1 do
      local rank = first_rank + math.floor(step * ranks / counted)
      total = total + redis.call("ZCARD", redis_keys.bucket(queue_id, redis.call("ZRANGE", buckets, rank, rank)[1]))
    end
    return counted > 0 and math.floor(total * ranks / counted) or 0
  end
  local overdue = late <= timely and count(0, late) or wheel_size - count(late, timely)
  return math.max(late, math.min(overdue, wheel_size - timely)), since
end

-- Returns how many jobs an executor could claim now, how many have left the wheel early, and the first due time.
function backlog.ready(queue_id)
  local offered, early, since = 0, 0, now
  for _, index in ipairs({ "pending", "prioritized" }) do
    local key = redis_keys.index(index, queue_id)
    local first_due = commands.lowest_score(key)
    if first_due then
      offered, early = offered + redis.call("ZCARD", key), early + redis.call("ZCOUNT", key, now + 1, "+inf")
      since = math.min(since, first_due)
    end
  end
  return offered - early, early, since
end

return backlog
