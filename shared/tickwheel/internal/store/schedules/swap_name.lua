#!lua flags=allow-oom
-- Read a name's binding whole, and replace it if it is still as the caller saw it. names.py explains bindings.
-- args: tenant, name; seen? and binding?, where "" is none.
-- Returns the binding that the name now has, or "".
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.schedule_names(args.tenant)

local binding = redis.call("HGET", key, args.name) or ""
if binding ~= args.seen then return shard.reply(binding) end
if args.binding == "" then
  redis.call("HDEL", key, args.name)
else
  redis.call("HSET", key, args.name, args.binding)
end
return shard.reply(args.binding)
