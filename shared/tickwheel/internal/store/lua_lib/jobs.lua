-- Reading jobs. A job in a script is the table that `decode` makes of its packed state; jobs/state.py has the same
-- layout. Its body, with the payload, is stored apart and is never decoded in Lua.
local commands = require("commands")
local redis_keys = require("redis_keys")
local statuses = require("statuses")

-- Each job is read once in a script, so that every step sees the changes of those before it.
-- `loaded` has each id that has been read, with its job or false.
local jobs = { loaded = {} }

local loaded = jobs.loaded
local LAYOUT = "<c1HI4I4HHddddssss"
local LAYOUT_WITH_RULES = LAYOUT .. "c0"

-- A job has sixteen fields, and one more would double the size of its table.
function jobs.decode(id, packed)
  -- stylua: ignore
  local status, flags, dispatch, attempt, retries, lost, due, first_due, started, at,
    lease, worker, queue_id, job_type, rules_start = struct.unpack(LAYOUT, packed)
  return {
    id = id,
    status = status,
    flags = flags,
    dispatch = dispatch,
    attempt = attempt,
    retries = retries,
    lost = lost,
    due = due,
    first_due = first_due,
    started = started,
    -- This is the job's score in the index of its status.
    at = at,
    lease = lease,
    worker = worker,
    queue_id = queue_id,
    type = job_type,
    rules = string.sub(packed, rules_start),
  }
end

function jobs.encode(job)
  -- stylua: ignore
  return struct.pack(LAYOUT_WITH_RULES, job.status, job.flags, job.dispatch, job.attempt, job.retries, job.lost,
    job.due, job.first_due, job.started, job.at, job.lease, job.worker, job.queue_id, job.type, job.rules)
end

-- The job with this id, or false.
function jobs.load(id)
  if loaded[id] == nil then
    local packed = redis.call("HGET", redis_keys.STATES, id)
    loaded[id] = packed and jobs.decode(id, packed)
  end
  return loaded[id]
end

-- The jobs with these ids, with false for each that does not exist.
function jobs.load_many(ids)
  local found, states = {}, commands.read_many(redis_keys.STATES, ids)
  for i = 1, #ids do
    local id = ids[i]
    if loaded[id] == nil then loaded[id] = states[i] and jobs.decode(id, states[i]) end
    found[i] = loaded[id]
  end
  return found
end

function jobs.is_unstarted(job) return job.attempt == 0 and not statuses.has_ended(job.status) end

-- A stalled executor can wake after its job was handed on. The lease id tells the two attempts apart.
function jobs.holds_lease(job, lease) return job and job.status == statuses.PROCESSING and job.lease == lease end

return jobs
