-- Redis commands in the forms that many scripts need.
local commands = {}

-- Lua's unpack fails at 8,000 values. An even size keeps pairs together.
local CHUNK = 2000

-- Run a command such as HSET or ZREM on any number of values, or on none.
function commands.write_many(command, key, values)
  for first = 1, #values, CHUNK do
    redis.call(command, key, unpack(values, first, math.min(first + CHUNK - 1, #values)))
  end
end

-- The values of any number of a hash's fields, with false for each that is missing.
function commands.read_many(key, fields)
  if #fields <= CHUNK then return #fields > 0 and redis.call("HMGET", key, unpack(fields)) or {} end
  local values = {}
  for first = 1, #fields, CHUNK do
    local part = redis.call("HMGET", key, unpack(fields, first, math.min(first + CHUNK - 1, #fields)))
    for i = 1, #part do
      values[first + i - 1] = part[i]
    end
  end
  return values
end

-- The number in a hash's field, or nil.
function commands.read_number(key, field) return tonumber(redis.call("HGET", key, field)) end

-- The lowest score of a sorted set, or nil if it is empty.
function commands.lowest_score(key) return tonumber(redis.call("ZRANGE", key, 0, 0, "WITHSCORES")[2]) end

-- The first `most` members of a sorted set whose scores are no higher than `at`.
function commands.up_to(key, at, most) return redis.call("ZRANGE", key, "-inf", at, "BYSCORE", "LIMIT", 0, most) end

-- Make one step of HSCAN or ZSCAN. Returns the next cursor, and the names found without their values.
function commands.scan(command, key, cursor, count)
  local step, names = redis.call(command, key, cursor, "COUNT", count), {}
  for i = 1, #step[2], 2 do
    names[#names + 1] = step[2][i]
  end
  return step[1], names
end

return commands
