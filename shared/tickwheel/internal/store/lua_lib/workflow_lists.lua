-- Keeping a workflow in the sorted sets that its status calls for. The children of a job are in none: they are found
-- through that job, and are kept for as long as it is.
local job_ids = require("job_ids")
local redis_keys = require("redis_keys")
local workflows = require("workflows")

local workflow_lists = {}

-- Failed workflows are kept as long as dead letters, so that they can be retried.
local function retention_of(workflow) return workflow.status == "failed" and "failed" or "finished" end

function workflow_lists.add(workflow)
  if workflow.is_hidden then return end
  local created = job_ids.created_at(workflow.id)
  redis.call("ZADD", redis_keys.workflow_list(workflow.tenant, workflow.status), created, workflow.id)
  if workflow.status == workflows.RUNNING then return end
  redis.call("ZADD", redis_keys.ended_workflows(retention_of(workflow)), workflow.ended, workflow.id)
  redis.call("HINCRBY", redis_keys.KEPT_MEMBERS, retention_of(workflow), #workflow.statuses)
end

function workflow_lists.remove(workflow)
  if workflow.is_hidden then return end
  redis.call("ZREM", redis_keys.workflow_list(workflow.tenant, workflow.status), workflow.id)
  if workflow.status == workflows.RUNNING then return end
  redis.call("ZREM", redis_keys.ended_workflows(retention_of(workflow)), workflow.id)
  if redis.call("HINCRBY", redis_keys.KEPT_MEMBERS, retention_of(workflow), -#workflow.statuses) <= 0 then
    redis.call("HDEL", redis_keys.KEPT_MEMBERS, retention_of(workflow))
  end
end

function workflow_lists.delete(workflow)
  workflow_lists.remove(workflow)
  workflows.forget(workflow)
end

return workflow_lists
