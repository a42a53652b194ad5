-- Reading jobs whole, for a backup. A script stops once it has read enough, and its caller asks again for the rest.
local flags = require("flags")
local idempotency = require("idempotency")
local job_rules = require("job_rules")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local exports = {}

local MOST_ITEMS, MOST_BYTES = 1000, 4 * 1024 * 1024
local items, bytes = 0, 0

function exports.has_read_enough() return items >= MOST_ITEMS or bytes >= MOST_BYTES end

-- Count a list of strings as read, and return it.
function exports.counted(values)
  items = items + 1
  for _, value in ipairs(values) do
    bytes = bytes + #value
  end
  return values
end

function exports.is_backed_up(job)
  if not job then return false end
  return job.status == statuses.DEAD or not statuses.has_ended(job.status)
end

-- Returns { { id, state, body }, log, steps, its place in line, whether its SLA is still open, until when its
-- idempotency record lasts, its waits }.
function exports.read_job(job)
  local rules, has_log_or_steps = job_rules.of(job), flags.has(job, flags.HAS_LOG_OR_STEPS)
  local line, record =
    redis_keys.line(queue_ids.tenant_of(job.queue_id), rules.key), idempotency.read(rules.idempotency)
  return {
    exports.counted({ job.id, jobs.encode(job), redis.call("HGET", redis_keys.BODIES, job.id) }),
    has_log_or_steps and exports.counted(redis.call("LRANGE", redis_keys.log(job.id), 0, -1)) or {},
    has_log_or_steps and exports.counted(redis.call("HGETALL", redis_keys.steps(job.id))) or {},
    flags.has(job, flags.IN_LINE) and tonumber(redis.call("ZSCORE", line, job.id)) or false,
    rules.sla >= 0 and redis.call("ZSCORE", redis_keys.DEADLINES, job.id) ~= false,
    record and record.id == job.id and record.keep_until or false,
    flags.has(job, flags.HAS_WAITS) and exports.counted(redis.call("HGETALL", redis_keys.waits(job.id))) or {},
  }
end

-- The record of a job that a backup has is read with that job.
-- Returns { digest, job id, queue id, type, until when it lasts }, or false.
function exports.read_idempotency_record(digest)
  local record = idempotency.read(digest)
  local job = record and jobs.load(record.id)
  if not record or (exports.is_backed_up(job) and job_rules.of(job).idempotency == digest) then return false end
  -- A running workflow's record has no expiry, and lasts beyond its time.
  if record.keep_until <= shard.now and redis.call("PTTL", redis_keys.idempotency_record(digest)) >= 0 then
    return false
  end
  return { digest, record.id, record.queue_id, record.type, record.keep_until }
end

return exports
