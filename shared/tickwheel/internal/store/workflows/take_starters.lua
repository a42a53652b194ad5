#!lua flags=allow-oom
-- Begin the starters that are ready. One stays ready until put.lua has stored its workflow, or it has been refused.
-- args: refused, a list of { id, reason } for those whose workflows cannot be made.
-- Returns a list of { id, queue id, body } for those that need a workflow.
local attempts = require("attempts")
local bodies = require("bodies")
local changes = require("changes")
local endings = require("endings")
local flags = require("flags")
local jobs = require("jobs")
local obstacles = require("obstacles")
local redis_keys = require("redis_keys")
local shard = require("shard")
local starters = require("starters")
local statuses = require("statuses")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

local MOST_STARTERS = 100

-- Returns whether it needs a workflow. One that has had a workflow is here for a retry, or after a restore.
local function begin(job)
  if obstacles.stop(job) then return false end
  if not flags.has(job, flags.SUSPENDED) then
    job.attempt, job.started, job.worker = job.attempt + 1, shard.now, "a dispatcher"
    flags.set(job, flags.SUSPENDED)
    changes.save(job)
  end
  local workflow_id = redis.call("HGET", redis_keys.waits(job.id), starters.WAIT)
  local workflow = workflow_id and workflows.load(workflow_id)
  if not workflow then return true end
  -- The starter may have moved to Kafka and back.
  workflow.parent = job.id
  workflows.save(workflow)
  if workflow.status == "completed" then
    endings.withdraw(job, statuses.COMPLETED)
  elseif workflow.status ~= workflows.RUNNING and attempts.close(job) then
    workflow_runs.retry(workflow)
  end
  return false
end

for _, refusal in ipairs(shard.args.refused) do
  local job = jobs.load(refusal[1])
  if job and job.status == statuses.BLOCKED then endings.end_as(job, statuses.DEAD, { reason = refusal[2] }) end
end

local found, bytes = {}, 0
for _, id in ipairs(redis.call("SRANDMEMBER", redis_keys.READY_STARTERS, MOST_STARTERS)) do
  if bytes >= bodies.MOST_BYTES then break end
  local job = jobs.load(id)
  if job and job.status == statuses.BLOCKED and begin(job) then
    local body = redis.call("HGET", redis_keys.BODIES, id)
    found[#found + 1], bytes = { id, job.queue_id, body }, bytes + #body
  else
    redis.call("SREM", redis_keys.READY_STARTERS, id)
  end
end
return changes.commit(found)
