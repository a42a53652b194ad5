-- Running again the children whose failure a job died of. Those whose failure its handler caught are left alone, since
-- the handler has acted on that failure.
local job_log = require("job_log")
local redis_keys = require("redis_keys")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

local failed_children = {}

-- This sends no message, which the job's next attempt could overtake. The children's workflow is on the job's shard.
function failed_children.retry(job)
  for _, name in ipairs(job_log.latest_failure(job).failed_waits or {}) do
    local id = redis.call("HGET", redis_keys.waits(job.id), "children:" .. name)
    local children = id and workflows.load(id)
    local has_failed = children and (children.status == "failed" or children.status == "cancelled")
    if has_failed and children.parent == job.id then workflow_runs.retry(children) end
  end
end

return failed_children
