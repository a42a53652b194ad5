-- A job's state, and the rules that it was submitted with. state.py reads the same layout.
local STATE = "<c1HI4I4HHddddssss" -- and then the rules, if any
local RULES, RULES_HEAD_SIZE = "<c1HHdddI4Bsss", 34

local SCHEDULED = "s"  -- in the wheel
local WAITING = "w"    -- due, in line for its key
local PENDING = "p"    -- may be claimed once it is due
local PARKED = "k"     -- due, on a shelf
local RETURNED = "j"   -- found late or outdated, and back with its schedule to be judged or remade
local PROCESSING = "r"
local COMPLETED, DEAD, CANCELLED, SKIPPED = "c", "d", "x", "n"
local ENDED = { [COMPLETED] = true, [DEAD] = true, [CANCELLED] = true, [SKIPPED] = true }

local HOLDS_KEY, IN_LINE = 1, 2
local STOP = 4          -- cancelled while running
local HAS_EXTRAS = 8    -- has a log or steps
local LARGE = 16        -- its body counts for many against the size of a batch
local MAY_MISFIRE = 32
local CATCH_UP = 64     -- a catch-up or a backfill
local OCCURRENCE = 128  -- made by a schedule's timing, not by an operator
local MISSED = 256      -- skipped by a misfire rule
local TIMED_OUT = 512   -- past its timeout on an HTTP worker that may still be running it

local band, pack, unpack_struct, substring = bit.band, struct.pack, struct.unpack, string.sub

local function has(job, flag) return band(job.flags, flag) ~= 0 end
local function set(job, flag) job.flags = job.flags - band(job.flags, flag) + flag end
local function clear(job, flag) job.flags = job.flags - band(job.flags, flag) end

-- Sixteen fields: one more would double the size of the table. `at` is the job's score in its index.
local function decode(id, packed)
  local status, flags, dispatch, attempt, retries, lost, due, first_due, started, at, lease, worker, lane, kind, rest =
    unpack_struct(STATE, packed)
  return {
    id = id, status = status, flags = flags, dispatch = dispatch, attempt = attempt, retries = retries, lost = lost,
    due = due, first_due = first_due, started = started, at = at, lease = lease, worker = worker, lane = lane,
    type = kind, rules = substring(packed, rest),
  }
end

local STATE_AND_RULES = STATE .. "c0"

local function encode(job)
  return pack(STATE_AND_RULES, job.status, job.flags, job.dispatch, job.attempt, job.retries, job.lost, job.due,
    job.first_due, job.started, job.at, job.lease, job.worker, job.lane, job.type, job.rules)
end

local SKIP, WAIT, ORDERED, REPLACE, ALLOW = "s", "w", "o", "r", "a"
local decoded_rules = {
  [""] = { overlap = ALLOW, max_lost = 5, expires = 0, sla = -1, key = "", schedule = "", marker = "" },
}

local function rules_of(job)
  local rules = decoded_rules[job.rules]
  if not rules then
    local overlap, limit, max_lost, expires, grace, sla, epoch, supersedes, key, schedule, marker =
      unpack_struct(RULES, job.rules)
    rules = {
      overlap = overlap, limit = limit, max_lost = max_lost, expires = expires, grace = grace, sla = sla,
      epoch = epoch, supersedes = supersedes == 1, key = key, schedule = schedule, marker = marker,
    }
    decoded_rules[job.rules] = rules
  end
  return rules
end

-- Each job is read once a script, so that every step sees the changes of those before it.
local loaded = {}

-- The jobs with these ids, and false for each that does not exist.
local function load_jobs(ids)
  local jobs, states = {}, read_fields(STATES, ids)
  for i = 1, #ids do
    local id = ids[i]
    if loaded[id] == nil then loaded[id] = states[i] and decode(id, states[i]) end
    jobs[i] = loaded[id]
  end
  return jobs
end

local function load_job(id)
  if loaded[id] == nil then
    local packed = call("HGET", STATES, id)
    loaded[id] = packed and decode(id, packed)
  end
  return loaded[id]
end

local function is_unstarted(job) return job.attempt == 0 and not ENDED[job.status] end

-- A stalled executor can wake after its job was handed on; the lease id tells the two apart.
local function holds_lease(job, lease) return job and job.status == PROCESSING and job.lease == lease end
