#!lua flags=allow-oom
-- Take, keep or give up this shard in a role.
-- args: role, id; lease_ms?, which is 0 to give the shard up, and absent only to look.
-- Returns { the owner or false, how many events await the relay, whether the role has work here within the lease,
-- whether the journal is on }.
local commands = require("commands")
local ownership = require("ownership")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local lease_ms = args.lease_ms or 0

local owner = ownership.owner(args.role)
if args.lease_ms == 0 and owner == args.id then
  redis.call("DEL", redis_keys.owner(args.role))
  owner = false
elseif lease_ms > 0 and (not owner or owner == args.id) then
  redis.call("HSET", redis_keys.owner(args.role), "id", args.id, "until", shard.now + lease_ms)
  owner = args.id
end

local function has_any_due(key) return #commands.up_to(key, shard.now + lease_ms, 1) > 0 end

local function has_work()
  if args.role == "planner" then return has_any_due(redis_keys.PLANNING) end
  return has_any_due(redis_keys.NEXT_DUE) or redis.call("XLEN", redis_keys.UNSENT) > 0
end

return shard.reply({ owner, commands.read_number(redis_keys.META, "outbox") or 0, has_work(), shard.is_journalled })
