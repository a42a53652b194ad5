#!lua flags=no-writes
-- Read a page of some indexes, highest score and id first.
-- args: lanes, indexes, count; after, the { score, id } below which to start, which need not be there any longer.
--       Besides the indexes of keys.lua there are "wheel", and "early": the pending jobs that are not yet due.
-- Returns for each that has anything { lane, index, flat list of id and score }.
local after = args.after

-- How many members lie at or above `after`. A million can share a score, so its place among them is found by halving.
local function passed(key)
  if not after then return 0 end
  local high = call("ZCOUNT", key, after[1], "+inf")
  local low = high - call("ZCOUNT", key, after[1], after[1])
  while low < high do
    local middle = math.floor((low + high) / 2)
    if call("ZRANGE", key, middle, middle, "REV")[1] < after[2] then high = middle else low = middle + 1 end
  end
  return low
end

-- The ranks from `first` up to but not including `stop`, less those that are passed.
local function page(key, count, first, stop)
  first = math.max(first or 0, passed(key))
  stop = math.min(stop or math.huge, first + count)
  return first < stop and call("ZRANGE", key, first, stop - 1, "REV", "WITHSCORES") or {}
end

local function wheel_page(lane)
  local rows, latest = {}, after and after[1] / 1000 or "+inf"
  -- One bucket more, since all of the first may be passed.
  local seconds = call("ZRANGE", key_of.buckets(lane), latest, "-inf", "BYSCORE", "REV", "LIMIT", 0, args.count + 1)
  for _, second in ipairs(seconds) do
    for _, value in ipairs(page(key_of.bucket(lane, second), args.count - #rows / 2)) do rows[#rows + 1] = value end
    if #rows / 2 == args.count then break end
  end
  return rows
end

local found = {}
for _, lane in ipairs(args.lanes) do
  for _, index in ipairs(args.indexes) do
    local rows
    if index == "wheel" then
      rows = wheel_page(lane)
    elseif index == "early" or index == "pending" then
      local key = key_of.index("pending", lane)
      local early = call("ZCOUNT", key, now + 1, "+inf")
      rows = index == "early" and page(key, args.count, 0, early) or page(key, args.count, early)
    else
      rows = page(key_of.index(index, lane), args.count)
    end
    if #rows > 0 then found[#found + 1] = { lane, index, rows } end
  end
end
return reply(found)
