#!lua flags=no-writes
-- Read a page of some indexes, highest score and id first.
-- args: queue_ids, indexes, count; after?, the { score, id } below which to start, which need not be there any longer.
--       Besides the stored indexes there are "wheel", and "early": the pending jobs that are not yet due.
-- Returns for each index that has anything { queue id, index, flat list of id and score }.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, after = shard.args, shard.args.after

-- How many members lie at or above `after`. A million can share a score, so its place among them is found by halving.
local function count_passed(key)
  if not after then return 0 end
  local high = redis.call("ZCOUNT", key, after[1], "+inf")
  local low = high - redis.call("ZCOUNT", key, after[1], after[1])
  while low < high do
    local middle = math.floor((low + high) / 2)
    if redis.call("ZRANGE", key, middle, middle, "REV")[1] < after[2] then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

-- Read the ranks from `first` up to but not including `stop`, less those that are passed.
local function page(key, count, first, stop)
  first = math.max(first or 0, count_passed(key))
  stop = math.min(stop or math.huge, first + count)
  return first < stop and redis.call("ZRANGE", key, first, stop - 1, "REV", "WITHSCORES") or {}
end

local function wheel_page(queue_id)
  local rows, buckets, latest = {}, redis_keys.buckets(queue_id), after and after[1] / 1000 or "+inf"
  -- It reads one bucket more, since all of the first may be passed.
  local seconds = redis.call("ZRANGE", buckets, latest, "-inf", "BYSCORE", "REV", "LIMIT", 0, args.count + 1)
  for _, second in ipairs(seconds) do
    for _, value in ipairs(page(redis_keys.bucket(queue_id, second), args.count - #rows / 2)) do
      rows[#rows + 1] = value
    end
    if #rows / 2 == args.count then break end
  end
  return rows
end

local function index_page(queue_id, index)
  if index == "wheel" then return wheel_page(queue_id) end
  if index ~= "early" and index ~= "pending" then return page(redis_keys.index(index, queue_id), args.count) end
  local key = redis_keys.index("pending", queue_id)
  local early = redis.call("ZCOUNT", key, shard.now + 1, "+inf")
  return index == "early" and page(key, args.count, 0, early) or page(key, args.count, early)
end

local found = {}
for _, queue_id in ipairs(args.queue_ids) do
  for _, index in ipairs(args.indexes) do
    local rows = index_page(queue_id, index)
    if #rows > 0 then found[#found + 1] = { queue_id, index, rows } end
  end
end
return shard.reply(found)
