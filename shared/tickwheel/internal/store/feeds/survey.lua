#!lua flags=allow-oom
-- Turn the switch LISTENERS off if nobody listens any more.
-- Returns the names of the feeds that hold anything.
local feeds = require("feeds")
local listeners = require("listeners")
local redis_keys = require("redis_keys")
local shard = require("shard")

if shard.is_on(shard.switches.LISTENERS) then
  redis.call("ZREMRANGEBYSCORE", redis_keys.STREAM_TENANTS, "-inf", shard.now)
  listeners.switch(redis.call("EXISTS", redis_keys.STREAM_TENANTS, redis_keys.WEBHOOK_TENANTS, redis_keys.AWAITED) > 0)
end
local filled = {}
for _, feed in ipairs({ feeds.LIVE, feeds.WEBHOOKS }) do
  if redis.call("XLEN", redis_keys.feed(feed)) > 0 then filled[#filled + 1] = feed end
end
return shard.reply(filled)
