-- The script that ends a job also notes that its completion webhook is owed, so no crash can part the two.
local changes = require("changes")
local feeds = require("feeds")
local job_log = require("job_log")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local statuses = require("statuses")

local completion_webhooks = {}

-- The note has the job's body, with the address, since the job may be deleted before a dispatcher reads it.
function completion_webhooks.owe(job, result)
  local about = job.status ~= statuses.COMPLETED
    and { error = job_log.latest_failure(job).error, reason = job_log.last_details(job).reason }
  local change = feeds.describe(job, about or {})
  -- A job that this script has made has no stored body until then.
  changes.also_write(function()
    change.body = redis.call("HGET", redis_keys.BODIES, job.id)
    change.result = result or redis.call("HGET", redis_keys.RESULTS, job.id) or nil
    feeds.append(feeds.WEBHOOKS, queue_ids.tenant_of(job.queue_id), { change })
  end)
end

return completion_webhooks
