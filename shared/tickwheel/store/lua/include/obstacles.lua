-- What can stop a job that has never started. Checked as it leaves the wheel, and again at the claim.
-- include: endings

local packed_plans = {}

-- Read in one command the plans that meets_obstacle will want for a batch.
local function load_plans(jobs)
  local ids = {}
  for i = 1, #jobs do
    local job = jobs[i]
    if job and job.rules ~= "" and rules_of(job).schedule ~= "" then ids[#ids + 1] = rules_of(job).schedule end
  end
  for i, packed in ipairs(read_fields(PLANS, ids)) do packed_plans[ids[i]] = packed end
end

local function is_void(rules)
  local plan = packed_plans[rules.schedule] or call("HGET", PLANS, rules.schedule)
  return not plan or #plan < 4 or struct.unpack("<I4", plan) ~= rules.epoch
end

local function expire(job)
  end_job(job, SKIPPED, { reason = "it had not started by expires_at" })
end

-- Returns true if the job has been ended or set aside.
local function meets_obstacle(job)
  if job.rules == "" or job.attempt > 0 then return false end
  local rules = rules_of(job)
  if rules.expires > 0 and now > rules.expires then
    expire(job)
  elseif rules.schedule ~= "" and is_void(rules) then
    end_job(job, CANCELLED, { reason = "its schedule was edited, paused or deleted before it started" })
  elseif has(job, MAY_MISFIRE) and now > job.due + rules.grace then
    -- Only the planner judges misfires. The job keeps its key, or its place in line, meanwhile.
    if job.status == PARKED then unshelve(job) end
    move(job, RETURNED, job.due)
    call("SADD", key_of.returned(rules.schedule), job.id)
    if call("ZADD", PLANNING, "CH", 0, rules.schedule) == 1 then wake("plan") end
  else
    return false
  end
  return true
end
