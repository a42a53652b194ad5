-- Reading what the journal keeps of each kind of thing that unjournalled.lua lists. journal/entries.py converts the
-- copies. Each is false if there is nothing to keep under its name.
local exports = require("exports")
local flags = require("flags")
local history = require("history")
local job_rules = require("job_rules")
local jobs = require("jobs")
local moved = require("moved")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local copies = {}

local OWED_MS = 60000

local function counted(values)
  for i, value in ipairs(values) do
    values[i] = value or ""
  end
  return exports.counted(values)
end

-- Others may have yet to hear how such a job ended, and will ask it after a rebuild.
local function is_awaited(job) return job_rules.of(job).workflow ~= nil or flags.has(job, flags.HAS_WAITS) end

-- The delivery of its completion webhook may not be in the journal yet.
local function may_owe_webhook(job) return job_rules.of(job).has_webhook and math.abs(job.at) > shard.now - OWED_MS end

function copies.is_kept(job) return job and (exports.is_backed_up(job) or is_awaited(job) or may_owe_webhook(job)) end

-- Returns { the job as exports.lua reads it, its result or false }.
function copies.job(id)
  local job = jobs.load(id)
  local result = job.status == statuses.COMPLETED and redis.call("HGET", redis_keys.RESULTS, id)
  return { exports.read_job(job), result and exports.counted({ result })[1] }
end

-- Returns { plan, spec }.
function copies.schedule(id)
  local plan = redis.call("HGET", redis_keys.PLANS, id)
  return plan and counted({ plan, redis.call("HGET", redis_keys.SPECS, id) })
end

-- Returns a list of { nominal time, outcome }.
function copies.history(id)
  local rows, outcomes = redis.call("ZRANGE", redis_keys.history(id), 0, -1, "WITHSCORES"), {}
  for i = 1, #rows, 2 do
    local job = history.is_job_row(rows[i]) and jobs.load(rows[i])
    if not job or statuses.has_ended(job.status) then
      outcomes[#outcomes + 1] = exports.counted({ rows[i + 1], job and history.outcome_of(job) or rows[i] })
    end
  end
  return outcomes
end

-- Returns { header, about }.
function copies.workflow(id)
  local fields = redis.call("HMGET", redis_keys.workflow(id), "header", "about")
  return fields[1] and counted(fields)
end

-- Returns { member, job, result, reason }.
function copies.member(name)
  local id, place = string.match(name, "(.*)(:.*)")
  local key = redis_keys.workflow(id)
  local fields = redis.call("HMGET", key, "member" .. place, "job" .. place, "result" .. place, "reason" .. place)
  return fields[1] and counted(fields)
end

function copies.idempotency_key(digest) return exports.read_idempotency_record(digest) end

-- Returns { { the reply }, until when it lasts }.
function copies.request(name)
  local reply = redis.call("GET", redis_keys.request(name))
  return reply and { counted({ reply }), shard.now + redis.call("PTTL", redis_keys.request(name)) }
end

function copies.row(name)
  local table_name, field = string.match(name, "([^\t]*)\t(.*)")
  local row = redis.call("HGET", redis_keys.table(table_name), field)
  return row and counted({ row })
end

function copies.intake_mark(field) return redis.call("HGET", redis_keys.INTAKE_OFFSETS, field) end

function copies.moved_dead_letters() return moved.read_all() end

return copies
