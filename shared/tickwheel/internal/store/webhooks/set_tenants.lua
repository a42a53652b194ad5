#!lua flags=allow-oom
-- Note which tenants have an outgoing webhook that is enabled, unless a later reading has been noted already.
-- args: tenants; read_at, as read_all.lua gave it.
local commands = require("commands")
local listeners = require("listeners")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local noted_at = commands.read_number(redis_keys.META, "webhooks_at")
-- A cluster that has never had a webhook stores nothing.
if args.read_at < (noted_at or 0) or not (noted_at or #args.tenants > 0) then return shard.reply(false) end
redis.call("HSET", redis_keys.META, "webhooks_at", string.format("%.0f", args.read_at))
redis.call("DEL", redis_keys.WEBHOOK_TENANTS)
commands.write_many("SADD", redis_keys.WEBHOOK_TENANTS, args.tenants)
if #args.tenants > 0 then listeners.switch(true) end
return shard.reply(true)
