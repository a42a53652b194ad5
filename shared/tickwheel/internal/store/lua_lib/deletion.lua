-- Deleting a job that has ended.
local changes = require("changes")
local events = require("events")
local flags = require("flags")
local history = require("history")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local deletion = {}

-- Delete the Redis keys that a job has to itself.
function deletion.delete_own_keys(job)
  if flags.has(job, flags.HAS_LOG_OR_STEPS) then
    redis.call("UNLINK", redis_keys.log(job.id), redis_keys.steps(job.id))
  end
  if flags.has(job, flags.HAS_LINES) then
    redis.call("UNLINK", redis_keys.log_lines(job.id))
    redis.call("HDEL", redis_keys.LOG_HEADS, job.id)
  end
  if flags.has(job, flags.HAS_WAITS) then require("announcements").announce_deletion(job) end
end

-- A schedule's job leaves its outcome in the history.
function deletion.delete(job)
  local rules = job_rules.of(job)
  if rules.schedule ~= "" and redis.call("ZREM", redis_keys.history(rules.schedule), job.id) == 1 then
    redis.call("ZADD", redis_keys.history(rules.schedule), job.first_due, history.outcome_of(job))
  end
  if rules.sla >= 0 and redis.call("ZREM", redis_keys.DEADLINES, job.id) == 1 then events.add(job, "sla_missed") end
  -- The journal has had a dead letter's idempotency record with that job, and the record outlives it.
  if job.status == statuses.DEAD and rules.idempotency ~= "" then
    shard.note_change("idempotency_key", rules.idempotency)
  end
  deletion.delete_own_keys(job)
  changes.move(job, statuses.ABSENT, 0)
end

return deletion
