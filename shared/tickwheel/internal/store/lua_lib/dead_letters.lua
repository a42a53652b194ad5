-- What an operator can do with a dead letter, whether it is in Redis or has been taken back from Kafka.
local deletion = require("deletion")
local events = require("events")
local flags = require("flags")
local idempotency = require("idempotency")
local job_log = require("job_log")
local job_rules = require("job_rules")
local shard = require("shard")
local wheel = require("wheel")

local dead_letters = {}

-- The job starts afresh, but keeps its id, its log, and its steps other than `details.cleared_steps`.
function dead_letters.retry(job, details, not_before)
  local digest = job_rules.of(job).idempotency
  if digest ~= "" then idempotency.keep(digest, job) end
  if details.cleared_steps then require("step_clearing").clear(job, details.cleared_steps) end
  if flags.has(job, flags.HAS_WAITS) then require("failed_children").retry(job) end
  job.retries, job.lost = 0, 0
  job_log.record(job, "retried", details)
  wheel.add(job, math.max(not_before or 0, shard.now))
end

function dead_letters.purge(job, details)
  events.add(job, "purged", details)
  deletion.delete(job)
end

return dead_letters
