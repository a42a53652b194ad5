#!lua flags=allow-oom
-- Delete sets of counters.
-- args: names.
local redis_keys = require("redis_keys")
local shard = require("shard")

for _, name in ipairs(shard.args.names) do
  redis.call("UNLINK", redis_keys.counters(name))
end
return shard.reply(true)
