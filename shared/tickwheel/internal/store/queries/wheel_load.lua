#!lua flags=no-writes
-- Count the jobs that fall due in each coming minute. Of too many buckets only every n-th is counted, n times over.
-- Each shard starts at another bucket, so between them they still see a burst, whichever second it is in.
-- args: queue_ids; from, the start of a minute; minutes; most, how many buckets to count; shard.
-- Returns { the count of each minute, n }.
local commands = require("commands")
local lead = require("lead")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local first_second, last_second = args.from / 1000 - 1, args.from / 1000 + args.minutes * 60 - 1

local counts, bucket_counts, total, stride = {}, {}, 0, 1
for minute = 1, args.minutes do
  counts[minute] = 0
end
for i, size in ipairs(commands.read_many(redis_keys.WHEEL_SIZES, args.queue_ids)) do
  bucket_counts[i] = size and redis.call("ZCOUNT", redis_keys.buckets(args.queue_ids[i]), first_second, last_second)
    or 0
  total = total + bucket_counts[i]
end
while total > args.most * stride do
  stride = stride * 2
end

local function add(second, count)
  local minute = math.floor((second * 1000 - args.from) / 60000) + 1
  if counts[minute] then counts[minute] = counts[minute] + count * stride end
end

local function count_bucket(queue_id, second)
  local key = redis_keys.bucket(queue_id, second)
  -- Jobs that are due on the minute leave the wheel just before it.
  local early = second % 60 == 59 and redis.call("ZCOUNT", key, (second + 1) * 1000 - lead.MOST_MS, "+inf") or 0
  add(second, redis.call("ZCARD", key) - early)
  add(second + 1, early)
end

local skip = args.shard % stride
for i, bucket_count in ipairs(bucket_counts) do
  if skip < bucket_count then
    local key = redis_keys.buckets(args.queue_ids[i])
    local overdue = redis.call("ZCOUNT", key, "-inf", first_second - 1)
    for rank = overdue + skip, overdue + bucket_count - 1, stride do
      count_bucket(args.queue_ids[i], tonumber(redis.call("ZRANGE", key, rank, rank)[1]))
    end
  end
  skip = (skip - bucket_count) % stride
end
return shard.reply({ counts, stride })
