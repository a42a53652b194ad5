-- Which debounced job of a key and type has yet to start, and so takes the next submit.
local job_rules = require("job_rules")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")

local debounced = {}

local function place_of(job)
  return redis_keys.debounced(queue_ids.tenant_of(job.queue_id)), job_rules.of(job).key .. "\t" .. job.type
end

local function takes_submits(job) return job.attempt == 0 and job_rules.of(job).overlap == job_rules.DEBOUNCE end

-- `work` is { queue_id, type, rules }. Returns the job, or false.
function debounced.find(work)
  local id = redis.call("HGET", place_of(work))
  return id and jobs.load(id)
end

function debounced.remember(job)
  if not takes_submits(job) then return end
  local hash, field = place_of(job)
  redis.call("HSET", hash, field, job.id)
end

-- Call this as a job starts or ends.
function debounced.forget(job)
  if takes_submits(job) then redis.call("HDEL", place_of(job)) end
end

return debounced
