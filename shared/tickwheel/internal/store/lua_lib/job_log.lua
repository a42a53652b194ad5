-- What has happened to a job, beyond a first attempt that went well. jobs/state.py reads the entries.
local changes = require("changes")
local events = require("events")
local flags = require("flags")
local redis_keys = require("redis_keys")
local shard = require("shard")

local job_log = {}

local MOST_ENTRIES, RECENT_ENTRIES = 5000, 20

-- Add to the job's own log, and to the audit log.
function job_log.record(job, name, details)
  local key = redis_keys.log(job.id)
  local entry = cmsgpack.pack({ name, shard.now, job.attempt, job.worker, job.started, details or false })
  if redis.call("RPUSH", key, entry) > MOST_ENTRIES then redis.call("LPOP", key) end
  flags.set(job, flags.HAS_LOG_OR_STEPS)
  changes.save(job)
  events.add(job, name, details)
end

-- Note in the log that an attempt's lost lease no longer counts. Returns whether it still did.
function job_log.excuse_lost_lease(job, attempt)
  local key = redis_keys.log(job.id)
  local entries = redis.call("LRANGE", key, -RECENT_ENTRIES, -1)
  for i = #entries, 1, -1 do
    local entry = cmsgpack.unpack(entries[i])
    local name, _, its_attempt, _, _, details = unpack(entry)
    -- An operator's retry starts the count afresh.
    if name == "retried" then return false end
    if name == "lease_lost" and its_attempt == attempt then
      if details.excused then return false end
      entry[6] = { error = "its executor could not reach Redis, so this does not count", excused = true }
      redis.call("LSET", key, i - #entries - 1, cmsgpack.pack(entry))
      return true
    end
  end
  return false
end

-- The details of the latest attempt's failure, which are empty if it did not fail.
function job_log.latest_failure(job)
  local entries = redis.call("LRANGE", redis_keys.log(job.id), -RECENT_ENTRIES, -1)
  for i = #entries, 1, -1 do
    local name, _, attempt, _, _, details = unpack(cmsgpack.unpack(entries[i]))
    if attempt ~= job.attempt then break end
    if name == "failed" then return details end
  end
  return {}
end

function job_log.last_details(job)
  local entry = flags.has(job, flags.HAS_LOG_OR_STEPS) and redis.call("LINDEX", redis_keys.log(job.id), -1)
  return entry and cmsgpack.unpack(entry)[6] or {}
end

return job_log
