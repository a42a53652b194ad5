#!lua flags=allow-oom
-- Have some tenants' changes put in the live feed for a while.
-- args: tenants, for_ms.
local listeners = require("listeners")
local redis_keys = require("redis_keys")
local shard = require("shard")

for _, tenant in ipairs(shard.args.tenants) do
  redis.call("ZADD", redis_keys.STREAM_TENANTS, "GT", shard.now + shard.args.for_ms, tenant)
end
listeners.switch(true)
return shard.reply(true)
