-- Making a job claimable.
local changes = require("changes")
local parking = require("parking")
local statuses = require("statuses")

local pending = {}

function pending.park(job)
  parking.add(job)
  changes.move(job, statuses.PARKED, job.due)
end

-- The commit puts the job in a batch for Kafka. Its new dispatch number voids every record sent for it so far.
function pending.add(job)
  job.dispatch = job.dispatch + 1
  if parking.is_quarantined(job) then return pending.park(job) end
  changes.move(job, statuses.PENDING, job.due)
end

return pending
