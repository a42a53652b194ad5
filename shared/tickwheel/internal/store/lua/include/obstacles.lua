-- What can stop a job that has never started. Checked as it leaves the wheel, and again at the claim.
-- include: endings

local voided_at

-- Only a job that is older than the shard's last voiding can have been missed by it, so most need no look at a plan.
local function may_be_void(id)
  voided_at = voided_at or tonumber(call("HGET", META, "voided_at")) or 0
  return voided_at > 0 and created_at(id) <= voided_at
end

local EDIT_STEP = 0x10000

-- "void" if the job's schedule has been paused or deleted since, "outdated" if its work has been edited, or false.
local function standing_of(job, rules)
  if rules.schedule == "" or not may_be_void(job.id) then return false end
  local plan = call("HGET", PLANS, rules.schedule)
  local epoch = plan and #plan >= 4 and unpack_struct("<I4", plan)
  if not epoch or epoch % EDIT_STEP ~= rules.epoch % EDIT_STEP then return "void" end
  return epoch ~= rules.epoch and "outdated"
end

local function has_misfired(job) return has(job, MAY_MISFIRE) and now > job.due + rules_of(job).grace end

-- Whether meets_obstacle is sure to pass a twin of this job that has this id.
local function has_clear_way(job, id) return job.rules == "" or not (may_be_void(id) or has_misfired(job)) end

local function expire(job)
  end_job(job, SKIPPED, { reason = "it had not started by expires_at" })
end

-- Returns true if the job has been ended or set aside.
local function meets_obstacle(job)
  if job.rules == "" or job.attempt > 0 then return false end
  local rules = rules_of(job)
  local standing = standing_of(job, rules)
  if rules.expires > 0 and now > rules.expires then
    expire(job)
  elseif standing == "void" then
    end_job(job, CANCELLED, { reason = "its schedule was paused or deleted before it started" })
  elseif standing == "outdated" or has_misfired(job) then
    -- Only the planner remakes jobs and judges misfires. The job keeps its key, or its place in line, meanwhile.
    if job.status == PARKED then unshelve(job) end
    move(job, RETURNED, job.due)
    call("SADD", key_of.returned(rules.schedule), job.id)
    if call("ZADD", PLANNING, "CH", 0, rules.schedule) == 1 then wake("plan") end
  else
    return false
  end
  return true
end
