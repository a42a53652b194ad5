#!lua flags=allow-oom
-- Copy a queue's pause or rate limit to this shard, where claims check it.
-- args: lane; gate ("paused", "limited" or absent); version, that of the queue's settings.
-- Returns false if a later version is already here.
local field = "gate:" .. args.lane
if (tonumber(call("HGET", META, field)) or 0) > args.version then return reply(false) end
call("HSET", META, field, args.version)
if args.gate then call("HSET", GATES, args.lane, args.gate) else call("HDEL", GATES, args.lane) end
return reply(true)
