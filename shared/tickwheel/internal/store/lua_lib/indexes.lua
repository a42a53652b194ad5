-- Keeping each job in the one sorted set that its status calls for: a bucket of its queue's wheel while it is
-- scheduled, and otherwise the index of its status. Changes are gathered, and written with one command for each set.
local commands = require("commands")
local job_groups = require("job_groups")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local indexes = {}

local NAMES = {
  [statuses.BLOCKED] = "blocked",
  [statuses.WAITING] = "waiting",
  [statuses.THROTTLED] = "waiting",
  [statuses.PARKED] = "waiting",
  [statuses.RETURNED] = "waiting",
  [statuses.PENDING] = "pending",
  [statuses.PRIORITIZED] = "prioritized",
  [statuses.PROCESSING] = "leased",
  [statuses.COMPLETED] = "completed",
  [statuses.DEAD] = "dead",
  [statuses.CANCELLED] = "cancelled",
  [statuses.SKIPPED] = "skipped",
}

local touched, by_queue = {}, {}
-- Jobs that move together mostly share a score, and Redis would format the number again for each.
local scores = {}

local function index_of(job)
  by_queue[job.queue_id] = by_queue[job.queue_id] or {}
  local of_queue, name = by_queue[job.queue_id], NAMES[job.status]
  local second = not name and math.floor(job.at / 1000)
  local index = of_queue[name or second]
  if not index then
    local key = name and redis_keys.index(name, job.queue_id) or redis_keys.bucket(job.queue_id, second)
    index = { key = key, name = name, queue_id = job.queue_id, second = second, removed = {}, added = {} }
    of_queue[name or second], touched[#touched + 1] = index, index
  end
  return index
end

function indexes.remove(job) job_groups.append_ids(index_of(job).removed, job) end

local function append_scored(list, job, at)
  scores[at] = scores[at] or string.format("%.0f", at)
  local length, score, group = #list + 2, scores[at], job.group
  list[length - 1], list[length] = score, job.id
  for i = 1, group and #group or 0 do
    list[length + 2 * i - 1], list[length + 2 * i] = score, group[i]
  end
end

function indexes.add(job)
  local index = index_of(job)
  append_scored(index.added, job, job.at)
  if job.status == statuses.PRIORITIZED then
    index.ranked = index.ranked or {}
    append_scored(index.ranked, job, require("ranks").of(job, job.at))
  end
end

-- Lists and counts read prioritized jobs by time. Claims read them from a second set, by rank.
local function write_ranked(index)
  commands.write_many("ZREM", redis_keys.ranked(index.queue_id), index.removed)
  if not index.ranked then return end
  commands.write_many("ZADD", redis_keys.ranked(index.queue_id), index.ranked)
  shard.wake("priority", index.queue_id)
  shard.wake("claim", index.queue_id)
end

-- Record a wheel's size, and when its next job leaves. Returns that time, or nil if the wheel is empty.
local function summarize_wheel(queue_id, growth)
  local second = redis.call("ZRANGE", redis_keys.buckets(queue_id), 0, 0)[1]
  if not second then
    redis.call("ZREM", redis_keys.NEXT_DUE, queue_id)
    redis.call("HDEL", redis_keys.WHEEL_SIZES, queue_id)
    return nil
  end
  local leaves_at = commands.lowest_score(redis_keys.bucket(queue_id, second))
  redis.call("ZADD", redis_keys.NEXT_DUE, leaves_at, queue_id)
  redis.call("HINCRBY", redis_keys.WHEEL_SIZES, queue_id, growth)
  return leaves_at
end

-- Returns whether some job now leaves a wheel sooner than any did before.
function indexes.write()
  local growth_by_queue, has_any_joined = {}, false
  for _, index in ipairs(touched) do
    commands.write_many("ZREM", index.key, index.removed)
    commands.write_many("ZADD", index.key, index.added)
    if index.name == "pending" and #index.added > 0 then shard.wake("claim", index.queue_id) end
    if index.name == "prioritized" then write_ranked(index) end
    if index.second then
      growth_by_queue[index.queue_id] = (growth_by_queue[index.queue_id] or 0) + #index.added / 2 - #index.removed
      if #index.added > 0 then
        redis.call("ZADD", redis_keys.buckets(index.queue_id), index.second, index.second)
        has_any_joined = true
      elseif redis.call("EXISTS", index.key) == 0 then
        redis.call("ZREM", redis_keys.buckets(index.queue_id), index.second)
      end
    end
  end
  local is_sooner, soonest = false, has_any_joined and (commands.lowest_score(redis_keys.NEXT_DUE) or math.huge)
  for queue_id, growth in pairs(growth_by_queue) do
    local leaves_at = summarize_wheel(queue_id, growth)
    if soonest and leaves_at and leaves_at < soonest then is_sooner = true end
  end
  return is_sooner
end

return indexes
