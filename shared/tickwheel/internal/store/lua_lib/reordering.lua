-- Changing when a job will start, while it is neither running nor ended.
local changes = require("changes")
local flags = require("flags")
local holders = require("holders")
local job_rules = require("job_rules")
local key_lines = require("key_lines")
local key_rates = require("key_rates")
local parking = require("parking")
local pending = require("pending")
local redis_keys = require("redis_keys")
local statuses = require("statuses")
local wheel = require("wheel")

local reordering = {}

-- Put a job back in the wheel, from wherever it waits. Any record of it in Kafka is then void.
-- `change`, if given, is called while the job is in no index and no line, and so may give it another queue or rules.
function reordering.move_to(job, due, change)
  local rules = job_rules.of(job)
  if job.status == statuses.PARKED then parking.remove(job) end
  if job.status == statuses.RETURNED then redis.call("SREM", redis_keys.returned(rules.schedule), job.id) end
  changes.move(job, statuses.SCHEDULED, due)
  key_rates.leave(job)
  local keeps_key = rules.overlap == job_rules.ORDERED and job.attempt > 0 and flags.has(job, flags.HOLDS_KEY)
  local key = not keeps_key and flags.has(job, flags.HOLDS_KEY + flags.IN_LINE) and key_lines.leave(job)
  if change then change() end
  wheel.add(job, due)
  if key then key_lines.advance(key) end
end

function reordering.set_priority(job, priority)
  local is_past_its_key = statuses.is_claimable(job.status) or flags.has(job, flags.IN_RATE_LINE)
  if job.status == statuses.PARKED then parking.remove(job) end
  job.rules = job_rules.with_priority(job.rules, priority)
  changes.save(job)
  if is_past_its_key then
    key_rates.leave(job)
    pending.add(job)
  elseif job.status == statuses.WAITING then
    key_lines.place_by_priority(job)
    key_lines.advance(holders.key_of(job))
  end
end

return reordering
