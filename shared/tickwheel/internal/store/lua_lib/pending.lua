-- Making a job claimable.
local changes = require("changes")
local job_rules = require("job_rules")
local statuses = require("statuses")

local pending = {}

function pending.park(job)
  require("parking").add(job)
  changes.move(job, statuses.PARKED, job.due)
end

-- The commit puts the job in a batch for Kafka. Its new dispatch number voids every record sent for it so far.
-- A job with a priority gets no record: executors are told of it, and claim it straight from Redis.
function pending.add(job)
  local rules = job_rules.of(job)
  if rules.rate and require("key_rates").holds_back(job) then return end
  job.dispatch = job.dispatch + 1
  if rules.schedule ~= "" and require("starters").is_one(job) then return require("starters").make_ready(job) end
  if job.lost > 0 and require("parking").is_quarantined(job) then return pending.park(job) end
  changes.move(job, rules.priority == 0 and statuses.PENDING or statuses.PRIORITIZED, job.due)
end

return pending
