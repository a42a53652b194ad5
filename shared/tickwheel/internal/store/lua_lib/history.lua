-- A schedule's history: its runs, by nominal time. A row is a job's id for as long as the job is stored, so that
-- running a job never writes here. After that, and for a time that got no job, it is a packed outcome.
local events = require("events")
local flags = require("flags")
local job_log = require("job_log")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

-- A script reads no more than this many of a schedule's jobs.
local history = { MOST_ROWS = 2000 }

local ID_LENGTH = 36

function history.is_job_row(row) return #row == ID_LENGTH and string.byte(row) < 0x80 end

function history.outcome_row(id, status, reason, started, ended)
  return cmsgpack.pack({ id, status, reason, started, ended })
end

function history.outcome_of(job)
  local status = flags.has(job, flags.MISSED) and "missed" or job.status
  local reason = job.status ~= statuses.COMPLETED and job_log.last_details(job).reason or ""
  return history.outcome_row(job.id, status, reason, job.started, math.abs(job.at))
end

function history.rows_at(schedule_id, at)
  return redis.call("ZRANGE", redis_keys.history(schedule_id), at, at, "BYSCORE")
end

-- The stored jobs among a schedule's newest rows, oldest first.
function history.recent_jobs(schedule_id)
  local ids, found = {}, {}
  for _, row in ipairs(redis.call("ZRANGE", redis_keys.history(schedule_id), -history.MOST_ROWS, -1)) do
    if history.is_job_row(row) then ids[#ids + 1] = row end
  end
  for _, job in ipairs(jobs.load_many(ids)) do
    if job then found[#found + 1] = job end
  end
  return found
end

-- Some of the jobs that have been returned to a schedule.
function history.returned_jobs(schedule_id)
  return jobs.load_many(redis.call("SRANDMEMBER", redis_keys.returned(schedule_id), history.MOST_ROWS))
end

-- Keep only the newest `keep` rows of those that are due.
function history.trim(schedule_id, plan, keep)
  local key = redis_keys.history(schedule_id)
  local excess = redis.call("ZCOUNT", key, "-inf", shard.now - plan.jitter) - keep
  if excess > 0 then
    plan.trimmed = math.max(plan.trimmed, redis.call("ZRANGE", key, excess - 1, excess - 1, "WITHSCORES")[2])
    redis.call("ZREMRANGEBYRANK", key, 0, excess - 1)
  end
end

-- Record due times that get no job. `about` names the schedule and the reason. `earlier` counts those too old to list.
function history.record_missed(schedule_id, times, about, earlier)
  if earlier then events.add(false, "missed", earlier) end
  if #times > 0 then shard.note_change("history", schedule_id) end
  for _, at in ipairs(times) do
    redis.call("ZADD", redis_keys.history(schedule_id), at, history.outcome_row("", "missed", about.reason, 0, at))
    local details = { scheduled_at = at }
    for name, value in pairs(about) do
      details[name] = value
    end
    events.add(false, "missed", details)
  end
end

return history
