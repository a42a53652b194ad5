-- What can stop a job that has never started. It is checked as the job leaves the wheel, and again at its claim.
local changes = require("changes")
local flags = require("flags")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local obstacles = {}

function obstacles.has_misfired(job)
  return flags.has(job, flags.MAY_MISFIRE) and shard.now > job.due + job_rules.of(job).grace
end

-- Only a planner remakes jobs and judges misfires. Meanwhile the job keeps its key, or its place in line.
local function return_to_schedule(job, schedule_id)
  if job.status == statuses.PARKED then require("parking").remove(job) end
  changes.move(job, statuses.RETURNED, job.due)
  require("key_rates").leave(job)
  redis.call("SADD", redis_keys.returned(schedule_id), job.id)
  if redis.call("ZADD", redis_keys.PLANNING, "CH", 0, schedule_id) == 1 then shard.wake("plan") end
end

-- End the job or set it aside, if it must not start. Returns whether it did.
function obstacles.stop(job)
  if job.rules == "" or job.attempt > 0 then return false end
  local rules = job_rules.of(job)
  local verdict = rules.schedule ~= "" and require("epochs").judge(job)
  if rules.expires > 0 and shard.now > rules.expires then
    require("endings").expire(job)
  elseif verdict == "void" then
    require("endings").end_as(
      job,
      statuses.CANCELLED,
      { reason = "its schedule was paused or deleted before it started" }
    )
  elseif verdict == "outdated" or obstacles.has_misfired(job) then
    return_to_schedule(job, rules.schedule)
  else
    return false
  end
  return true
end

return obstacles
