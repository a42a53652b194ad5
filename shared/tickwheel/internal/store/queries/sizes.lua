#!lua flags=no-writes
-- Measure jobs or schedules without reading them.
-- args: of, which is "jobs" or "schedules"; ids.
-- Returns the bytes of each one's JSON, with that of a job's result.
local redis_keys = require("redis_keys")
local shard = require("shard")

local hashes = { jobs = { redis_keys.BODIES, redis_keys.RESULTS }, schedules = { redis_keys.SPECS } }

local sizes = {}
for i, id in ipairs(shard.args.ids) do
  sizes[i] = 0
  for _, hash in ipairs(hashes[shard.args.of]) do
    sizes[i] = sizes[i] + redis.call("HSTRLEN", hash, id)
  end
end
return shard.reply(sizes)
