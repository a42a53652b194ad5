-- Putting a job in its queue's wheel, where it stays until dispatch.lua takes it out.
local changes = require("changes")
local flags = require("flags")
local job_ids = require("job_ids")
local job_rules = require("job_rules")
local key_lines = require("key_lines")
local shard = require("shard")
local statuses = require("statuses")

-- A job that takes no key leaves up to this much early, so that it is at its executor when it falls due.
local wheel = { LEAD_MS = 150 }

-- Such jobs leave together in steps, since a batch costs little more than one job.
local STEP_MS = 50

-- Redis's clock can step back, as in a failover to another host. The time in a new job's id does not, so the job's
-- place is put off by the difference, and it stays behind the jobs that came before the step.
local function place_in_line(job, due) return due + math.max(0, job_ids.created_at(job.id) - shard.now) end

function wheel.add(job, due)
  local overlap = job_rules.of(job).overlap
  job.due = due
  if overlap == job_rules.ALLOW then
    return changes.move(job, statuses.SCHEDULED, math.ceil((due - wheel.LEAD_MS) / STEP_MS) * STEP_MS)
  end
  -- The rules `skip` and `replace` judge first attempts only, and never a catch-up. Any other job waits its turn.
  local always_waits = overlap == job_rules.WAIT or overlap == job_rules.ORDERED
  local waits = always_waits or job.attempt > 0 or flags.has(job, flags.CATCH_UP)
  if waits and not flags.has(job, flags.HOLDS_KEY) then key_lines.join(job, place_in_line(job, due)) end
  changes.move(job, statuses.SCHEDULED, due)
end

-- Between attempts only an `ordered` job keeps its key.
function wheel.add_again(job, due)
  if job_rules.of(job).overlap ~= job_rules.ORDERED then key_lines.release(job) end
  wheel.add(job, due)
end

return wheel
