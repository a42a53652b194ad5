-- Putting a job in its queue's wheel, where it stays until dispatch.lua takes it out. A job that must first
-- wait for other jobs is only given its time.
local changes = require("changes")
local flags = require("flags")
local job_rules = require("job_rules")
local lead = require("lead")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local wheel = {}

-- Redis's clock can step back, as in a failover to another host. The time in a new job's id does not, so the job's
-- place is put off by the difference, and it stays behind the jobs that came before the step.
local function place_in_line(job, due) return due + math.max(0, require("job_ids").created_at(job.id) - shard.now) end

-- An urgent job that is due goes ahead of a burst that is still leaving the wheel.
local function leaves_at(job, priority)
  local at = lead.leaves_at(job.due)
  if priority <= 0 or at > shard.now then return at end
  return math.min(at, (tonumber(redis.call("ZSCORE", redis_keys.NEXT_DUE, job.queue_id)) or math.huge) - 1)
end

function wheel.add(job, due)
  local rules = job_rules.of(job)
  local overlap = rules.overlap
  if rules.rate then require("key_rates").leave(job) end
  job.due = due
  if flags.has(job, flags.HELD) then return changes.move(job, statuses.BLOCKED, shard.now) end
  if shard.is_journalled and rules.max_lost == 0 then require("journal").hold_start(job) end
  if overlap == job_rules.ALLOW then return changes.move(job, statuses.SCHEDULED, leaves_at(job, rules.priority)) end
  -- The rules `skip` and `replace` judge first attempts only, and never a catch-up. Any other job waits its turn.
  local always_waits = overlap ~= job_rules.SKIP and overlap ~= job_rules.REPLACE
  local waits = always_waits or job.attempt > 0 or flags.has(job, flags.CATCH_UP)
  if waits and not flags.has(job, flags.HOLDS_KEY) then require("key_lines").join(job, place_in_line(job, due)) end
  changes.move(job, statuses.SCHEDULED, due)
end

-- Between attempts only an `ordered` job keeps its key.
function wheel.add_again(job, due)
  if job_rules.of(job).overlap ~= job_rules.ORDERED then require("key_lines").release(job) end
  wheel.add(job, due)
end

return wheel
