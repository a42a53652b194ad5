#!lua flags=no-writes
-- Say who holds some keys and who waits for them.
-- args: tenant, keys; waiters, how many to list, after passing over `skip`.
-- Returns for each key { packed holders, ids of waiters, how many wait }.
local key_lines = require("key_lines")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

-- Add the wanted ones of the `count` members from the rank `start`, before which `ahead` other jobs wait.
local function add_stretch(ids, line, start, count, ahead)
  local first, stop = math.max(0, args.skip - ahead), math.min(count, args.skip + args.waiters - ahead)
  for _, id in ipairs(first < stop and redis.call("ZRANGE", line, start + first, start + stop - 1) or {}) do
    ids[#ids + 1] = id
  end
end

local found = {}
for i, key in ipairs(args.keys) do
  -- Jobs that are not yet due stand between the two stretches of a line that wait.
  local line, ids = redis_keys.line(args.tenant, key), {}
  local due, low = redis.call("ZCOUNT", line, "-inf", now), redis.call("ZCOUNT", line, key_lines.LOW, "+inf")
  add_stretch(ids, line, 0, due, 0)
  add_stretch(ids, line, -low, low, due)
  found[i] = { redis.call("HGET", redis_keys.holders(args.tenant), key) or "", ids, due + low }
end
return shard.reply(found)
