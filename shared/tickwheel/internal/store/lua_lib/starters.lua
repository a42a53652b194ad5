-- A starter is the job that stands for a workflow in its schedule. No executor runs it. It holds the schedule's key
-- from when a dispatcher starts the workflow until that has ended, and so the overlap rule covers the whole.
local changes = require("changes")
local flags = require("flags")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

-- The workflow's id is among the starter's waits, as WAIT.
local starters = { TYPE = "tickwheel.workflow", WAIT = "children:workflow" }

function starters.is_one(job) return job.type == starters.TYPE and job_rules.of(job).schedule ~= "" end

function starters.has_workflow_running(job)
  local is_begun = job.status == statuses.BLOCKED and flags.has(job, flags.SUSPENDED) and starters.is_one(job)
  return is_begun and redis.call("SISMEMBER", redis_keys.READY_STARTERS, job.id) == 0
end

-- This takes the place of becoming pending.
function starters.make_ready(job)
  flags.clear(job, flags.SUSPENDED)
  changes.move(job, statuses.BLOCKED, job.due)
  redis.call("SADD", redis_keys.READY_STARTERS, job.id)
  shard.wake("messages")
end

return starters
