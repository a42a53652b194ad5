#!lua flags=no-writes
-- Count the jobs that fall due in each coming minute. Of too many buckets only every n-th is counted, n times over.
-- Each shard starts at another bucket, so between them they still see a herd, whichever second it is in.
-- args: lanes; from, the start of a minute; minutes; most, the buckets to count; shard.
-- Returns { the count of each minute, n }.
-- include: wheel
local first_second, last_second = args.from / 1000 - 1, args.from / 1000 + args.minutes * 60 - 1
local counts, sizes, total = {}, {}, 0
for minute = 1, args.minutes do counts[minute] = 0 end
for i, jobs in ipairs(read_fields(WHEELED, args.lanes)) do
  sizes[i] = jobs and call("ZCOUNT", key_of.buckets(args.lanes[i]), first_second, last_second) or 0
  total = total + sizes[i]
end
local stride = 1
while total > args.most * stride do stride = stride * 2 end

local function add(second, jobs)
  local minute = math.floor((second * 1000 - args.from) / 60000) + 1
  if counts[minute] then counts[minute] = counts[minute] + jobs * stride end
end

local function count_bucket(lane, second)
  local key = key_of.bucket(lane, second)
  -- Jobs that are due on the minute leave the wheel just before it.
  local early = second % 60 == 59 and call("ZCOUNT", key, (second + 1) * 1000 - LEAD, "+inf") or 0
  add(second, call("ZCARD", key) - early)
  add(second + 1, early)
end

local skip = args.shard % stride
for i, size in ipairs(sizes) do
  if skip < size then
    local key = key_of.buckets(args.lanes[i])
    local overdue = call("ZCOUNT", key, "-inf", first_second - 1)
    for rank = overdue + skip, overdue + size - 1, stride do
      count_bucket(args.lanes[i], tonumber(call("ZRANGE", key, rank, rank)[1]))
    end
  end
  skip = (skip - size) % stride
end
return reply({ counts, stride })
