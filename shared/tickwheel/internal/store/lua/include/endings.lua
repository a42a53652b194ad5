-- The ways in which a job ends.
-- include: wheel, ids
local ENDING_EVENTS = { [DEAD] = "deadlettered", [CANCELLED] = "cancelled", [SKIPPED] = "skipped" }

-- Take the job out of everything that could still start it, and hand on its key.
local function withdraw(job, status)
  local rules = rules_of(job)
  if job.status == PARKED then unshelve(job) end
  if job.status == RETURNED then call("SREM", key_of.returned(rules.schedule), job.id) end
  move(job, status, now)
  if job.rules == "" then return end

  release_key(job)
  if rules.expires > 0 then call("ZREM", EXPIRING, job.id) end
  -- Any other ending leaves the deadline in place, to be reported as missed when it passes.
  local in_time = status == COMPLETED and now <= job.first_due + rules.sla
  if rules.sla >= 0 and (in_time or status == CANCELLED or status == GONE) then call("ZREM", DEADLINES, job.id) end
  if rules.marker ~= "" then
    local key = key_of.idempotency(rules.marker)
    local marker = call("GET", key)
    local first = marker and cmsgpack.unpack(marker)
    if first and first.id == job.id then call("PEXPIRE", key, first.keep_until - now) end
  end
end

local function end_job(job, status, details)
  record(job, has(job, MISSED) and "missed" or ENDING_EVENTS[status], details)
  withdraw(job, status)
end

local function miss(job, details)
  set(job, MISSED)
  end_job(job, SKIPPED, details)
end

-- A running job cannot be taken back. Its executor is told to stop, and the job ends when it has.
local function cancel(job, details)
  if job.status ~= PROCESSING then return end_job(job, CANCELLED, details) end
  if has(job, STOP) then return end
  set(job, STOP)
  record(job, "cancel_requested", details)
  wake("stop")
end

-- End an attempt that did not complete. Returns true if the job was being cancelled, and so has ended too.
local function end_attempt(job, name, details)
  local request = has(job, STOP) and last_details(job)
  if name then record(job, name, details) end
  if request then end_job(job, CANCELLED, request) end
  return request and true
end

local function fail(job, outcome)
  if end_attempt(job, "failed", outcome.details) then return end
  if not outcome.retry_ms then return end_job(job, DEAD, { reason = outcome.reason }) end
  job.retries = job.retries + 1
  record(job, "retry_scheduled", { next_attempt_at = now + outcome.retry_ms })
  run_again(job, now + outcome.retry_ms)
end

local function fail_as_timed_out(job)
  local outcome = cmsgpack.unpack(call("HGET", TIMEOUTS, job.id))
  call("HDEL", TIMEOUTS, job.id)
  clear(job, TIMED_OUT)
  fail(job, outcome)
end

-- Not the job's failure, so it uses no retry; unless its worker fell silent on being told of a timeout.
local function lose_lease(job, details)
  if has(job, TIMED_OUT) then return fail_as_timed_out(job) end
  job.lost = job.lost + 1
  if end_attempt(job, "lease_lost", details) then return end
  local most = rules_of(job).max_lost
  if job.lost <= most then return run_again(job, now) end
  end_job(job, DEAD, {
    reason = "lost its lease " .. job.lost .. (job.lost == 1 and " time" or " times") .. ", last on " .. job.worker ..
      ", and max_lost_leases is " .. most,
  })
end
