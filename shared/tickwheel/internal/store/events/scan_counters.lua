#!lua flags=no-writes
-- Read about `count` counters of some sets, in the order of their names, for sets too big to read at once.
-- args: names, count; place and cursor, where the last call stopped (1 and "0" at first).
-- Returns { for each part read { its name's place, flat list of field and count }, next place, next cursor }.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local parts, left, place, cursor = {}, args.count, args.place, args.cursor
while place <= #args.names and left > 0 do
  local scan = redis.call("HSCAN", redis_keys.counters(args.names[place]), cursor, "COUNT", left)
  if #scan[2] > 0 then parts[#parts + 1] = { place, scan[2] } end
  cursor, left = scan[1], left - #scan[2] / 2
  if cursor == "0" then place = place + 1 end
end
return shard.reply({ parts, place, cursor })
