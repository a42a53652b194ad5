-- Making a job claimable.
local changes = require("changes")
local job_rules = require("job_rules")
local key_rates = require("key_rates")
local parking = require("parking")
local starters = require("starters")
local statuses = require("statuses")

local pending = {}

function pending.park(job)
  parking.add(job)
  changes.move(job, statuses.PARKED, job.due)
end

-- The commit puts the job in a batch for Kafka. Its new dispatch number voids every record sent for it so far.
-- A job with a priority gets no record: executors are told of it, and claim it straight from Redis.
function pending.add(job)
  if key_rates.holds_back(job) then return end
  job.dispatch = job.dispatch + 1
  if starters.is_one(job) then return starters.make_ready(job) end
  if parking.is_quarantined(job) then return pending.park(job) end
  changes.move(job, job_rules.of(job).priority == 0 and statuses.PENDING or statuses.PRIORITIZED, job.due)
end

return pending
