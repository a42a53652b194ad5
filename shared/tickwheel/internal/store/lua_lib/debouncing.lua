-- A submit under `overlap: debounce` takes over the job of its key and type that has yet to start, or else makes one.
local changes = require("changes")
local creation = require("creation")
local debounced = require("debounced")
local events = require("events")
local idempotency = require("idempotency")
local job_ids = require("job_ids")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local reordering = require("reordering")
local shard = require("shard")
local statuses = require("statuses")

local debouncing = {}

local now = shard.now

local function within_max_wait(id, work, at)
  return math.min(at, job_ids.created_at(id) + (job_rules.of(work).max_wait or math.huge))
end

-- A job that is on its way to a start stays so, or a stream of submits could put it off for ever.
-- claim_delivered.lua gives its executor the latest body.
local function can_stay(job, work, due)
  local old, new = job_rules.of(job), job_rules.of(work)
  local is_alike = old.priority == new.priority and old.rate == new.rate and old.limit == new.limit
  return is_alike
    and job.queue_id == work.queue_id
    and job.status ~= statuses.SCHEDULED
    and math.max(job.due, due) <= now
end

local function take_over(job, work, body, due)
  local old = job_rules.of(job)
  if old.expires > 0 then redis.call("ZREM", redis_keys.EXPIRING, job.id) end
  if old.sla >= 0 then redis.call("ZREM", redis_keys.DEADLINES, job.id) end
  if old.idempotency ~= "" then idempotency.let_expire(old.idempotency, job) end
  if can_stay(job, work, due) then
    changes.set_rules(job, work.rules)
  else
    reordering.move_to(job, math.max(due, now), function()
      job.queue_id, job.first_due = work.queue_id, due
      changes.set_rules(job, work.rules)
    end)
  end
  creation.set_body(job, body)
  creation.watch_deadlines(job)
  events.add(job, "debounced")
end

-- `work` is { queue_id, type, rules }, and `id` is for the job if a new one is needed. Returns the job.
function debouncing.submit(id, work, body, at)
  local job = debounced.find(work)
  if job then
    take_over(job, work, body, within_max_wait(job.id, work, at))
    return job
  end
  local due = within_max_wait(id, work, at)
  job = creation.create(id, work, body, due, math.max(due, now), 0)
  debounced.remember(job)
  return job
end

return debouncing
