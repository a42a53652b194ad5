#!lua flags=allow-oom
-- Have some tenants' changes put in the live feed for a while.
-- args: tenants; followed, those of them that have had a stream open since an earlier call; for_ms;
--       message, for the event `reset`.
local feeds = require("feeds")
local listeners = require("listeners")
local redis_keys = require("redis_keys")
local shard = require("shard")

-- This shard missed that call or has forgotten it, so it may have made changes that it did not note.
for _, tenant in ipairs(shard.args.followed) do
  if (tonumber(redis.call("ZSCORE", redis_keys.STREAM_TENANTS, tenant)) or 0) <= shard.now then
    feeds.append(feeds.LIVE, tenant, { { at = shard.now, name = "reset", data = { message = shard.args.message } } })
  end
end
for _, tenant in ipairs(shard.args.tenants) do
  redis.call("ZADD", redis_keys.STREAM_TENANTS, "GT", shard.now + shard.args.for_ms, tenant)
end
listeners.switch(true)
return shard.reply(true)
