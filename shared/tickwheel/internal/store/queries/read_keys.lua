#!lua flags=no-writes
-- Say who holds some keys and who waits for them.
-- args: tenant, keys; waiters, how many to list.
-- Returns for each key { packed holders, ids of waiters, how many wait }.
local commands = require("commands")
local key_lines = require("key_lines")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

local found = {}
for i, key in ipairs(args.keys) do
  local line = redis_keys.line(args.tenant, key)
  local ids = commands.up_to(line, now, args.waiters)
  for _, id in ipairs(redis.call("ZRANGE", line, key_lines.LOW, "+inf", "BYSCORE", "LIMIT", 0, args.waiters - #ids)) do
    ids[#ids + 1] = id
  end
  found[i] = {
    redis.call("HGET", redis_keys.holders(args.tenant), key) or "",
    ids,
    redis.call("ZCOUNT", line, "-inf", now) + redis.call("ZCOUNT", line, key_lines.LOW, "+inf"),
  }
end
return shard.reply(found)
