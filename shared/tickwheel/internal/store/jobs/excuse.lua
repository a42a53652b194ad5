#!lua flags=allow-oom
-- Stop counting leases that were lost while their executor could not reach Redis, which at the time looked like its death.
-- args: ids, and the numbers of the attempts that lost them, side by side.
local changes = require("changes")
local job_log = require("job_log")
local jobs = require("jobs")
local parking = require("parking")
local pending = require("pending")
local shard = require("shard")
local statuses = require("statuses")

local function excuse(job, attempt)
  -- A dead letter's reason gives the count, so it is left as it is.
  if not job or job.lost == 0 or job.status == statuses.DEAD then return end
  if not job_log.excuse_lost_lease(job, attempt) then return end
  local is_parked = job.status == statuses.PARKED
  if is_parked then parking.remove(job) end
  job.lost = job.lost - 1
  changes.save(job)
  if is_parked then pending.add(job) end
end

for i, job in ipairs(jobs.load_many(shard.args.ids)) do
  excuse(job, shard.args.attempts[i])
end
return changes.commit(true)
