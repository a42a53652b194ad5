-- What becomes of a job whose attempt did not complete.
local endings = require("endings")
local flags = require("flags")
local job_log = require("job_log")
local job_rules = require("job_rules")
local pending = require("pending")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")

local attempts = {}

-- An executor rescues a job that has been due for this long.
local RESCUE_MS = 1000

-- Log the attempt's end under `name`, if one is given. A job that was being cancelled ends with its attempt.
-- Returns whether the job goes on.
function attempts.close(job, name, details)
  local cancel_request = flags.has(job, flags.STOP) and job_log.last_details(job)
  if name then job_log.record(job, name, details) end
  if cancel_request then endings.end_as(job, statuses.CANCELLED, cancel_request) end
  return not cancel_request
end

-- `outcome` has `details`, and either `retry_ms` or the `reason` for giving up.
function attempts.fail(job, outcome)
  if not attempts.close(job, "failed", outcome.details) then return end
  if not outcome.retry_ms then return endings.end_as(job, statuses.DEAD, { reason = outcome.reason }) end
  job.retries = job.retries + 1
  job_log.record(job, "retry_scheduled", { next_attempt_at = shard.now + outcome.retry_ms })
  wheel.add_again(job, shard.now + outcome.retry_ms)
end

-- The handler asked to run again in `outcome.retry_ms`, at no cost to the job.
function attempts.postpone(job, outcome)
  local details = { reason = outcome.reason, next_attempt_at = shard.now + outcome.retry_ms }
  if attempts.close(job, "postponed", details) then wheel.add_again(job, details.next_attempt_at) end
end

-- Fail with the outcome that time_out.lua stored.
function attempts.fail_as_timed_out(job)
  local outcome = cmsgpack.unpack(redis.call("HGET", redis_keys.TIMEOUTS, job.id))
  redis.call("HDEL", redis_keys.TIMEOUTS, job.id)
  flags.clear(job, flags.TIMED_OUT)
  attempts.fail(job, outcome)
end

-- Give a job back at no cost to it, after a drain or an outage. It keeps its key. `details` has the reason.
function attempts.release(job, details)
  if flags.has(job, flags.TIMED_OUT) then return attempts.fail_as_timed_out(job) end
  if not attempts.close(job, "released", details) then return end
  if job_rules.of(job).max_lost > 0 then return pending.add(job) end
  local reason = "interrupted on " .. job.worker .. " (" .. details.reason .. "), and max_lost_leases 0 forbids a rerun"
  endings.end_as(job, statuses.DEAD, { reason = reason })
end

-- A lost lease is not the job's failure and uses no retry, unless its worker fell silent on being told of a timeout.
function attempts.lose_lease(job, details)
  if flags.has(job, flags.TIMED_OUT) then return attempts.fail_as_timed_out(job) end
  job.lost = job.lost + 1
  if not attempts.close(job, "lease_lost", details) then return end
  local most = job_rules.of(job).max_lost
  -- Its record may go to a partition that the lost executor still has, so the job is dated to be rescued at once.
  if job.lost <= most then return wheel.add_again(job, math.max(job.due, shard.now - RESCUE_MS)) end
  local times = job.lost == 1 and "1 time" or job.lost .. " times"
  local reason = "lost its lease " .. times .. ", last on " .. job.worker .. ", and max_lost_leases is " .. most
  endings.end_as(job, statuses.DEAD, { reason = reason })
end

return attempts
