#!lua flags=allow-oom
-- Announce or withdraw a service or worker, clear away those that have gone, and list the rest. It runs on shard 0.
-- args: group; id with info and keep_ms to announce, or id alone to withdraw; list to get them all, or find to get one.
--       With lost_ms, those that went without withdrawing are remembered for that long, and list_lost gets them.
-- Returns a flat list of id and info.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local alive, infos = redis_keys.members(args.group), redis_keys.member_info(args.group)
local lost = redis_keys.lost_members(args.group)
local MOST_LOST = 100

-- The oldest make room, so a service that crashes over and over fills nothing.
local function remember_lost()
  local ids = redis.call("ZRANGE", alive, shard.now, shard.now - args.lost_ms, "BYSCORE", "REV", "LIMIT", 0, MOST_LOST)
  if #ids == 0 then return end
  for i, info in ipairs(commands.read_many(infos, ids)) do
    if info then redis.call("HSET", lost, ids[i], info) end
  end
  local flat, known = redis.call("HGETALL", lost), {}
  for i = 1, #flat, 2 do
    known[#known + 1] = { id = flat[i], seen = tonumber(string.match(flat[i + 1], '"seen_ms":(%d+)')) or 0 }
  end
  table.sort(known, function(a, b) return a.seen > b.seen end)
  for i = MOST_LOST + 1, #known do
    redis.call("HDEL", lost, known[i].id)
  end
  redis.call("PEXPIRE", lost, args.lost_ms)
end

if args.info then
  local is_new = redis.call("ZADD", alive, shard.now + args.keep_ms, args.id) == 1
  if is_new and args.lost_ms then redis.call("HDEL", lost, args.id) end
  redis.call("HSET", infos, args.id, args.info)
elseif args.id then
  redis.call("ZADD", alive, "XX", 0, args.id)
  redis.call("HDEL", lost, args.id)
end
local gone = commands.up_to(alive, shard.now, 1000)
if #gone > 0 and args.lost_ms then remember_lost() end
commands.write_many("ZREM", alive, gone)
commands.write_many("HDEL", infos, gone)

if args.list_lost then return shard.reply(redis.call("HGETALL", lost)) end
if args.list then return shard.reply(redis.call("HGETALL", infos)) end
local info = args.find and redis.call("HGET", infos, args.find)
return shard.reply(info and { args.find, info } or {})
