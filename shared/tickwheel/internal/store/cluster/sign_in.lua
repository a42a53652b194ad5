#!lua flags=allow-oom
-- Keep, read or take a dashboard sign-in or a one-time link. It runs on shard 0.
-- It may write to a full Redis, because that is when an operator most needs to look.
-- args: digest; and holder with keep_ms to keep one, or take to remove what is read.
-- Returns the holder, or false when there is none.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.sign_in(args.digest)

if args.holder then
  redis.call("SET", key, args.holder, "PX", args.keep_ms)
  return shard.reply(args.holder)
end
return shard.reply(redis.call(args.take and "GETDEL" or "GET", key))
