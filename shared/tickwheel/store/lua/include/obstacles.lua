-- What can stop a job that has never started. Checked as it leaves the wheel, and again at the claim.
-- include: endings

local voided_at

-- Only a job that is older than the shard's last voiding can have been missed by it, so most need no look at a plan.
local function is_void(job, rules)
  voided_at = voided_at or tonumber(call("HGET", META, "voided_at")) or 0
  if voided_at == 0 or created_at(job.id) > voided_at then return false end
  local plan = call("HGET", PLANS, rules.schedule)
  return not plan or #plan < 4 or unpack_struct("<I4", plan) ~= rules.epoch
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
  elseif rules.schedule ~= "" and is_void(job, rules) then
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
