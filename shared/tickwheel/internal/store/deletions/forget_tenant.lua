#!lua flags=allow-oom
-- Delete what a tenant has on this shard beside its jobs, schedules and counters.
-- args: tenant; workers, the group of its HTTP workers.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, tenant = shard.args, shard.args.tenant

redis.call("UNLINK", redis_keys.schedule_names(tenant), redis_keys.request_bytes(tenant))
redis.call("UNLINK", redis_keys.members(args.workers), redis_keys.member_info(args.workers))
redis.call("UNLINK", redis_keys.tokens("submit:" .. tenant))
return shard.reply(true)
