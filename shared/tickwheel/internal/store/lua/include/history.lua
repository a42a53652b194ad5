-- A schedule's history. A row is a job's id for as long as the job is stored, so that running a job never writes here.
-- include: changes
local ID_LENGTH = 36
local MOST_ROWS = 2000

local function outcome_row(id, status, reason, started, ended)
  return cmsgpack.pack({ id, status, reason, started, ended })
end

local function is_job_row(row) return #row == ID_LENGTH and string.byte(row) < 0x80 end

-- The stored jobs among a schedule's newest rows, oldest first.
local function recent_jobs(schedule)
  local ids, jobs = {}, {}
  for _, row in ipairs(call("ZRANGE", key_of.history(schedule), -MOST_ROWS, -1)) do
    if is_job_row(row) then ids[#ids + 1] = row end
  end
  for _, job in ipairs(load_jobs(ids)) do jobs[#jobs + 1] = job or nil end
  return jobs
end

local function trim_history(schedule, plan, keep)
  local key = key_of.history(schedule)
  local excess = call("ZCOUNT", key, "-inf", now - plan.jitter) - keep
  if excess > 0 then
    plan.trimmed = math.max(plan.trimmed, call("ZRANGE", key, excess - 1, excess - 1, "WITHSCORES")[2])
    call("ZREMRANGEBYRANK", key, 0, excess - 1)
  end
end

-- Record due times that get no job. `about` names the schedule and the reason; `earlier` counts those too old to list.
local function record_missed(schedule, times, about, earlier)
  if earlier then emit(false, "missed", earlier) end
  for _, at in ipairs(times) do
    call("ZADD", key_of.history(schedule), at, outcome_row("", "missed", about.reason, 0, at))
    local details = { scheduled_at = at }
    for name, value in pairs(about) do details[name] = value end
    emit(false, "missed", details)
  end
end

-- Delete an ended job, leaving its outcome in its schedule's history.
local function forget(job)
  local rules = rules_of(job)
  if rules.schedule ~= "" and call("ZREM", key_of.history(rules.schedule), job.id) == 1 then
    local status, reason = has(job, MISSED) and "missed" or job.status, last_details(job).reason
    local row = outcome_row(job.id, status, job.status ~= COMPLETED and reason or "", job.started, math.abs(job.at))
    call("ZADD", key_of.history(rules.schedule), job.first_due, row)
  end
  if rules.sla >= 0 and call("ZREM", DEADLINES, job.id) == 1 then emit(job, "sla_missed") end
  if has(job, HAS_EXTRAS) then call("UNLINK", key_of.log(job.id), key_of.steps(job.id)) end
  move(job, GONE, 0)
end
