#!lua flags=no-writes
-- Read a page of some indexes: the highest scores and ids, or with `ascending` the lowest.
-- args: queue_ids, indexes, count, ascending; after?, the { score, id } beyond which to start, which need not be there
--       any longer. Besides the stored indexes there are "wheel", its two parts "overdue" and "timely", and the early
--       part of each index of claimable jobs, which is left out of that index unless with_early is given.
-- Returns for each index that has anything { queue id, index, flat list of id and score in no set order }.
local backlog = require("backlog")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, after, ascending = shard.args, shard.args.after, shard.args.ascending
-- These jobs have left the wheel but are not yet due, so users see them as scheduled.
local EARLY_PART_OF = { early = "pending", early_prioritized = "prioritized" }
-- These are the first and the last second of each part of the wheel.
local WHEEL_PARTS = {
  wheel = { 0, 2 ^ 52 },
  overdue = { 0, backlog.FIRST_TIMELY_SECOND - 1 },
  timely = { backlog.FIRST_TIMELY_SECOND, 2 ^ 52 },
}

-- How many members lie above `after`, or on the way down also at it. A million can share a score, so its place among
-- them is found by halving.
local function count_above(key)
  local high = redis.call("ZCOUNT", key, after[1], "+inf")
  local low = high - redis.call("ZCOUNT", key, after[1], after[1])
  while low < high do
    local middle = math.floor((low + high) / 2)
    local id = redis.call("ZRANGE", key, middle, middle, "REV")[1]
    if id < after[2] or (ascending and id == after[2]) then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

-- Read from the ranks, counted from the top, that lie from `first` up to but not including `stop`.
local function page(key, count, first, stop)
  first, stop = first or 0, stop or math.huge
  if ascending then
    stop = math.min(stop, after and count_above(key) or redis.call("ZCARD", key))
    first = math.max(first, stop - count)
  else
    first = math.max(first, after and count_above(key) or 0)
    stop = math.min(stop, first + count)
  end
  return first < stop and redis.call("ZRANGE", key, first, stop - 1, "REV", "WITHSCORES") or {}
end

-- It reads one bucket more, since all of the first may be passed.
local function next_seconds(buckets, first, last)
  if ascending then
    local earliest = after and math.max(first, math.floor(after[1] / 1000)) or first
    return redis.call("ZRANGE", buckets, earliest, last, "BYSCORE", "LIMIT", 0, args.count + 1)
  end
  local latest = after and math.min(last, after[1] / 1000) or last
  return redis.call("ZRANGE", buckets, latest, first, "BYSCORE", "REV", "LIMIT", 0, args.count + 1)
end

local function wheel_page(queue_id, part)
  local rows = {}
  for _, second in ipairs(next_seconds(redis_keys.buckets(queue_id), unpack(part))) do
    for _, value in ipairs(page(redis_keys.bucket(queue_id, second), args.count - #rows / 2)) do
      rows[#rows + 1] = value
    end
    if #rows / 2 == args.count then break end
  end
  return rows
end

local function index_page(queue_id, index)
  if WHEEL_PARTS[index] then return wheel_page(queue_id, WHEEL_PARTS[index]) end
  local name = EARLY_PART_OF[index] or index
  local key = redis_keys.index(name, queue_id)
  if args.with_early or (name ~= "pending" and name ~= "prioritized") then return page(key, args.count) end
  local early = redis.call("ZCOUNT", key, shard.now + 1, "+inf")
  return EARLY_PART_OF[index] and page(key, args.count, 0, early) or page(key, args.count, early)
end

local found = {}
for _, queue_id in ipairs(args.queue_ids) do
  for _, index in ipairs(args.indexes) do
    local rows = index_page(queue_id, index)
    if #rows > 0 then found[#found + 1] = { queue_id, index, rows } end
  end
end
return shard.reply(found)
