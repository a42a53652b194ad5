-- What has happened to a job, beyond a first attempt that went well. jobs/state.py reads the entries.
local changes = require("changes")
local events = require("events")
local flags = require("flags")
local redis_keys = require("redis_keys")
local shard = require("shard")

local job_log = {}

local MOST_ENTRIES = 5000

-- Add to the job's own log, and to the audit log.
function job_log.record(job, name, details)
  local key = redis_keys.log(job.id)
  local entry = cmsgpack.pack({ name, shard.now, job.attempt, job.worker, job.started, details or false })
  if redis.call("RPUSH", key, entry) > MOST_ENTRIES then redis.call("LPOP", key) end
  flags.set(job, flags.HAS_LOG_OR_STEPS)
  changes.save(job)
  events.add(job, name, details)
end

function job_log.last_details(job)
  local entry = flags.has(job, flags.HAS_LOG_OR_STEPS) and redis.call("LINDEX", redis_keys.log(job.id), -1)
  return entry and cmsgpack.unpack(entry)[6] or {}
end

return job_log
