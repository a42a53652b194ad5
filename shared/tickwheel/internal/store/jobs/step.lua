#!lua flags=allow-oom
-- Read the result of a job's step, having first recorded `result` if that is given and the step has none.
-- args: id, lease, name, result?; most_bytes, which the job's steps may take before no further one starts.
-- Returns false if the attempt has lost its lease; "full"; or else { the recorded result, or false }.
local changes = require("changes")
local commands = require("commands")
local flags = require("flags")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local key = redis_keys.steps(args.id)
-- No step has the empty name, so that field holds the size of the others.
local SIZE = ""
-- This is about what Redis takes for a field, so that empty steps have a bound too.
local BYTES_BESIDE = 64

-- Steps that come from format 1, a backup or Kafka have no size yet.
local function measure()
  local size = 0
  for _, name in ipairs(redis.call("HKEYS", key)) do
    size = size + BYTES_BESIDE + #name + redis.call("HSTRLEN", key, name)
  end
  return size
end

local job = jobs.load(args.id)
if not jobs.holds_lease(job, args.lease) then return shard.reply(false) end
local recorded = redis.call("HGET", key, args.name)
if recorded then return shard.reply({ recorded }) end

-- A service of format 1 would take the size for a step.
local size = shard.format >= 2 and (commands.read_number(key, SIZE) or measure())
-- Steps that had started before the limit was reached have done their work, so they get as much room again.
if size and size >= args.most_bytes * (args.result and 2 or 1) then return shard.reply("full") end
if not args.result then return shard.reply({ false }) end

redis.call("HSET", key, args.name, args.result)
if size then redis.call("HSET", key, SIZE, size + BYTES_BESIDE + #args.name + #args.result) end
flags.set(job, flags.HAS_LOG_OR_STEPS)
changes.save(job)
return changes.commit({ args.result })
