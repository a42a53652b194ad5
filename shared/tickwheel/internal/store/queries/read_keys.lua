#!lua flags=no-writes
-- Say who holds some keys and who waits for them.
-- args: tenant, keys; waiters, how many to list.
-- Returns for each key { packed holders, ids of waiters, how many wait }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

local found = {}
for i, key in ipairs(args.keys) do
  local line = redis_keys.line(args.tenant, key)
  found[i] = {
    redis.call("HGET", redis_keys.holders(args.tenant), key) or "",
    commands.up_to(line, now, args.waiters),
    redis.call("ZCOUNT", line, "-inf", now),
  }
end
return shard.reply(found)
