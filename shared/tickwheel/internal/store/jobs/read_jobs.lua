#!lua flags=no-writes
-- Read jobs by id.
-- args: ids; entries, how many of the newest entries of each log to read; brief, to leave out bodies and results.
-- Returns for each job { state, body, result, log entries, its queue's mode }, or false.
local flags = require("flags")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local function read(job)
  local has_log = flags.has(job, flags.HAS_LOG_OR_STEPS)
  return {
    jobs.encode(job),
    not args.brief and redis.call("HGET", redis_keys.BODIES, job.id),
    not args.brief and redis.call("HGET", redis_keys.RESULTS, job.id),
    has_log and redis.call("LRANGE", redis_keys.log(job.id), -args.entries, -1) or {},
    redis.call("HGET", redis_keys.QUEUE_MODES, job.queue_id),
  }
end

local found = {}
for i, job in ipairs(jobs.load_many(args.ids)) do
  found[i] = job and read(job)
end
return shard.reply(found)
