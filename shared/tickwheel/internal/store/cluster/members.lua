#!lua flags=allow-oom
-- Announce or withdraw a service or worker, clear away those that have gone, and list the rest. It runs on shard 0.
-- args: group; id with info and keep_ms to announce, or id alone to withdraw; list to get them all, or find to get one.
-- Returns a flat list of id and info.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local alive, infos = redis_keys.members(args.group), redis_keys.member_info(args.group)

if args.info then
  redis.call("ZADD", alive, shard.now + args.keep_ms, args.id)
  redis.call("HSET", infos, args.id, args.info)
elseif args.id then
  redis.call("ZADD", alive, "XX", 0, args.id)
end
local gone = commands.up_to(alive, shard.now, 1000)
commands.write_many("ZREM", alive, gone)
commands.write_many("HDEL", infos, gone)

if args.list then return shard.reply(redis.call("HGETALL", infos)) end
local info = args.find and redis.call("HGET", infos, args.find)
return shard.reply(info and { args.find, info } or {})
