-- Recording the results of a job's steps, and keeping count of their size.
local changes = require("changes")
local commands = require("commands")
local flags = require("flags")
local redis_keys = require("redis_keys")
local shard = require("shard")

local steps = {}

-- No step has the empty name, so that field holds the size of the others.
local SIZE = ""
-- This is about what Redis takes for a field, so that empty steps have a bound too.
local BYTES_BESIDE = 64

-- Steps that come from format 1, a backup or Kafka have no size yet.
local function measure(key)
  local size = 0
  for _, name in ipairs(redis.call("HKEYS", key)) do
    size = size + BYTES_BESIDE + #name + redis.call("HSTRLEN", key, name)
  end
  return size
end

-- It is false in format 1, whose services would take a stored size for a step.
function steps.size_of(job)
  local key = redis_keys.steps(job.id)
  return shard.format >= 2 and (commands.read_number(key, SIZE) or measure(key))
end

-- `size` is what `size_of` gave.
function steps.record(job, name, result, size)
  local key = redis_keys.steps(job.id)
  redis.call("HSET", key, name, result)
  if size then redis.call("HSET", key, SIZE, size + BYTES_BESIDE + #name + #result) end
  flags.set(job, flags.HAS_LOG_OR_STEPS)
  changes.save(job)
end

function steps.forget(job, name)
  local key = redis_keys.steps(job.id)
  local size, bytes = commands.read_number(key, SIZE), BYTES_BESIDE + #name + redis.call("HSTRLEN", key, name)
  if redis.call("HDEL", key, name) == 0 or not size then return end
  if size > bytes then
    redis.call("HSET", key, SIZE, size - bytes)
  else
    redis.call("HDEL", key, SIZE)
  end
end

return steps
