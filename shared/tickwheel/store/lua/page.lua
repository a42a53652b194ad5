#!lua flags=no-writes
-- Read a page of some indexes, highest score first.
-- args: lanes, indexes, skip, count. Besides the indexes of keys.lua there are "wheel", and "early": the pending
--       jobs that are not yet due.
-- Returns for each that has anything { lane, index, flat list of id and score }.
local function page(key, highest, lowest, skip, count)
  return call("ZRANGE", key, highest, lowest, "BYSCORE", "REV", "LIMIT", skip, count, "WITHSCORES")
end

local function wheel_page(lane)
  local rows, skip = {}, args.skip
  for _, second in ipairs(call("ZRANGE", key_of.buckets(lane), 0, skip + args.count - 1, "REV")) do
    local key = key_of.bucket(lane, second)
    local size = skip > 0 and call("ZCARD", key)
    if size and size <= skip then
      skip = skip - size
    else
      for _, value in ipairs(page(key, "+inf", "-inf", skip, args.count - #rows / 2)) do rows[#rows + 1] = value end
      if #rows / 2 == args.count then break end
      skip = 0
    end
  end
  return rows
end

local found = {}
for _, lane in ipairs(args.lanes) do
  for _, index in ipairs(args.indexes) do
    local rows
    if index == "wheel" then
      rows = wheel_page(lane)
    elseif index == "early" then
      rows = page(key_of.index("pending", lane), "+inf", now + 1, args.skip, args.count)
    else
      rows = page(key_of.index(index, lane), index == "pending" and now or "+inf", "-inf", args.skip, args.count)
    end
    if #rows > 0 then found[#found + 1] = { lane, index, rows } end
  end
end
return reply(found)
