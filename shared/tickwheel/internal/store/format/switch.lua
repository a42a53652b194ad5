#!lua flags=allow-oom
-- Put this shard in format 2, in a time that does not depend on how many jobs it has.
-- The scripts of format 1 never check the format. But each reads one of the keys below before it writes, so these move
-- to new names, and a string is left as a fence under each old one. An old script then fails on the string's type.
-- args: tenants and queues, their names and ids; is_first, on shard 0, which has the format row and the members;
--       unless_old?, the groups in which a living member of format 1 prevents the switch;
--       is_restore?, to mark the time of a restore, after which the write counters start again.
-- Returns whether the shard is in format 2.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local NOTICE = "this data has format 2; upgrade Tickwheel"

local function has_old_member(group)
  local ids = redis.call("ZRANGE", redis_keys.members(group), shard.now + 1, "+inf", "BYSCORE")
  for _, info in ipairs(commands.read_many(redis_keys.member_info(group), ids)) do
    if not cjson.decode(info).format then return true end
  end
end

local function move(name)
  local old = shard.prefix .. name
  local kind = redis.call("TYPE", old).ok
  local is_fence = kind == "string" or (kind == "hash" and redis.call("HEXISTS", old, NOTICE) == 1)
  if kind ~= "none" and not is_fence then redis.call("RENAME", old, shard.prefix .. "v2:" .. name) end
  return old
end

local function fence(names)
  for _, name in ipairs(names) do
    redis.call("SET", move(name), NOTICE)
  end
end

if args.is_restore then
  redis.call("BITFIELD", shard.header, "SET", "u48", 8, shard.now, "SET", "u1", shard.switches.BEHIND_JOURNAL, 0)
end
if shard.format == 2 then return shard.reply(true) end

if args.is_first then
  for _, group in ipairs(args.unless_old or {}) do
    if has_old_member(group) then return shard.reply(false) end
  end
  local row = redis.call("HGET", redis_keys.table("format"), "format")
  row = row and cjson.decode(row)
  if not row or (row.restoring and row.version == 1) then return shard.reply(false) end
  row.version = 2
  redis.call("HSET", redis_keys.table("format"), "format", cjson.encode(row))
  fence({ "table:tenants", "table:api-keys", "table:queues" })
  fence({ "members:planner", "members:dispatcher", "members:executor" })
end
-- Dispatchers will add the jobs that are here to the search index.
if redis.call("HLEN", redis_keys.STATES) > 0 then redis.call("SET", redis_keys.UNINDEXED, "0") end
fence({ "states", "marks", "outbox", "specs", "plans", "gates", "leasing" })
for _, tenant in ipairs(args.tenants) do
  fence({ "names:" .. tenant, args.is_first and "members:worker:" .. tenant or nil })
end

-- An old planner would outlive failing scripts, and keep its share of the intake from the new ones. So the script that
-- renews its shards must succeed, and the keys that it reads are fenced by their values instead. Each role gets an owner
-- for ever, whose id is not UTF-8. An old planner or dispatcher exits when it reads that, and shows the notice.
for _, role in ipairs({ "planner", "dispatcher" }) do
  redis.call("HSET", move("owner:" .. role), NOTICE, "", "id", "\255 " .. NOTICE, "until", 2 ^ 52)
end
-- An endless outbox refuses submits, an endless version refuses a queue's mode, and `waits` cannot be raised.
local meta = { NOTICE, "", "outbox", "inf", "waits", "inf" }
for _, queue_id in ipairs(args.queues) do
  meta[#meta + 1] = "gate:" .. queue_id
  meta[#meta + 1] = "inf"
end
commands.write_many("HSET", move("meta"), meta)

redis.call("BITFIELD", shard.header, "SET", "u4", 4, 2)
return shard.reply(true)
