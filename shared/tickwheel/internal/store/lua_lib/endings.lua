-- The ways in which a job ends.
local changes = require("changes")
local events = require("events")
local flags = require("flags")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local endings = {}

local EVENTS = { [statuses.DEAD] = "deadlettered", [statuses.CANCELLED] = "cancelled", [statuses.SKIPPED] = "skipped" }

-- Give a job its last status, take it out of everything that could still start it, and hand on its key.
-- `text` is its result, or the reason why it did not complete. With `is_untold`, nobody is told.
function endings.withdraw(job, status, text, is_untold)
  local rules = job_rules.of(job)
  if job.status == statuses.PARKED then require("parking").remove(job) end
  if job.status == statuses.RETURNED then redis.call("SREM", redis_keys.returned(rules.schedule), job.id) end
  changes.move(job, status, shard.now)
  if (rules.workflow or flags.has(job, flags.HAS_WAITS)) and not is_untold then
    require("announcements").announce_ending(job, text)
  end
  if job.rules == "" then return end

  if rules.has_webhook and status == statuses.COMPLETED and not is_untold then
    require("completion_webhooks").owe(job, text)
  end
  if rules.overlap == job_rules.DEBOUNCE then require("debounced").forget(job) end
  if flags.has(job, flags.IN_RATE_LINE) then require("key_rates").leave(job) end
  require("key_lines").release(job)
  if rules.expires > 0 then redis.call("ZREM", redis_keys.EXPIRING, job.id) end
  if rules.idempotency ~= "" then require("idempotency").let_expire(rules.idempotency, job) end
  if rules.sla >= 0 then
    -- Any other ending leaves the deadline in place, to be reported as missed when it passes.
    local is_in_time = status == statuses.COMPLETED and shard.now <= job.first_due + rules.sla
    local is_excused = status == statuses.CANCELLED or status == statuses.ABSENT
    if is_in_time or is_excused then redis.call("ZREM", redis_keys.DEADLINES, job.id) end
  end
end

-- End a job as DEAD, CANCELLED or SKIPPED. `details` has the reason.
function endings.end_as(job, status, details)
  require("job_log").record(job, flags.has(job, flags.MISSED) and "missed" or EVENTS[status], details)
  endings.withdraw(job, status, details.reason)
  if job_rules.of(job).has_webhook then require("completion_webhooks").owe(job) end
end

-- Skip an occurrence under its schedule's misfire rule.
function endings.miss(job, details)
  flags.set(job, flags.MISSED)
  endings.end_as(job, statuses.SKIPPED, details)
end

function endings.expire(job) endings.end_as(job, statuses.SKIPPED, { reason = "it had not started by expires_at" }) end

-- A running job cannot be taken back. Its executor is told to stop, and the job ends when it has. In the same way
-- a starter ends when its workflow has.
function endings.cancel(job, details)
  local is_running = job.status == statuses.PROCESSING
  if not (is_running or require("starters").has_workflow_running(job)) then
    return endings.end_as(job, statuses.CANCELLED, details)
  end
  if flags.has(job, flags.STOP) then return end
  flags.set(job, flags.STOP)
  require("job_log").record(job, "cancel_requested", details)
  if not is_running then return require("announcements").cancel_children(job) end
  shard.wake("stop:" .. job.worker)
  -- Executors of the first release all listen on one channel.
  if shard.format == 1 then shard.wake("stop") end
end

-- This makes only an event, since the last entry in the log of a job that is stopping must stay the one that says why.
-- Returns false for a held key, which stays: a relay's repeat would otherwise bring the cancelled job back.
function endings.free_idempotency_key(job, actor)
  local digest = job_rules.of(job).idempotency
  if require("idempotency").is_held(digest, job) then return false end
  if require("idempotency").free(digest, job) then events.add(job, "idempotency_key_freed", { actor = actor }) end
  return true
end

return endings
