-- Spacing the starts of a key's jobs by their `key_rate`.
--
-- Such a job joins its key's rate line once nothing else holds it back, and leaves the line as it starts. The first
-- few in line go back to the wheel, each for its own start. The rest are THROTTLED until they move up, so a long line
-- costs nothing and a cancelled job leaves no gap. The claim has the last word, since a backlog can bunch jobs up.
local changes = require("changes")
local flags = require("flags")
local job_rules = require("job_rules")
local jobs = require("jobs")
local lead = require("lead")
local queue_ids = require("queue_ids")
local ranks = require("ranks")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local key_rates = {}

local now = shard.now
-- A job's trip to an executor takes time, so the starts of this many seconds are on their way at once.
local AHEAD_SECONDS, MOST_AHEAD = 0.1, 100
-- Each start is a little late. The next makes up for that much of it, or the rate would never be reached.
local SLACK_SHARE, LEAST_SLACK_MS = 0.05, 10
-- A key's next start is kept this much longer than it matters, so that its expiry never decides anything.
local KEEP_MS = 60000

local function redis_key(kind, job) return redis_keys[kind](queue_ids.tenant_of(job.queue_id), job_rules.of(job).key) end

local function gap_of(job) return 1000 / job_rules.of(job).rate end

local function last_place_ahead(job) return math.min(MOST_AHEAD, math.floor(job_rules.of(job).rate * AHEAD_SECONDS)) end

local function next_start(job) return tonumber(redis.call("GET", redis_key("next_start", job))) or 0 end

-- Give a job the time of its start, if that is later than its own. Places count from 0.
local function set_due(job, place)
  job.due = math.max(job.due, math.ceil(math.max(next_start(job), place > 0 and now or 0) + place * gap_of(job)))
end

local function return_to_wheel(job)
  -- Waiting for a rate never counts as being late.
  flags.clear(job, flags.MAY_MISFIRE)
  changes.move(job, statuses.SCHEDULED, lead.leaves_at(job.due))
end

-- Throttle a job that is too far back, or else set its time. Returns whether it was throttled.
local function take_place(job)
  local place = redis.call("ZRANK", redis_key("rate_line", job), job.id)
  if place <= last_place_ahead(job) then return set_due(job, place) end
  flags.clear(job, flags.MAY_MISFIRE)
  changes.move(job, statuses.THROTTLED, job.due)
  return true
end

-- Call this for a job that is about to become claimable. Returns whether it must wait instead.
function key_rates.holds_back(job)
  if not job_rules.of(job).rate or flags.has(job, flags.IN_RATE_LINE) then return false end
  redis.call("ZADD", redis_key("rate_line", job), ranks.of(job, job.due), job.id)
  flags.set(job, flags.IN_RATE_LINE)
  if take_place(job) then return true end
  if lead.leaves_at(job.due) <= now then return false end
  return_to_wheel(job)
  return true
end

function key_rates.is_too_soon(job) return now < next_start(job) end

-- Take back a job that was claimed too soon.
function key_rates.put_off(job)
  if not take_place(job) then return_to_wheel(job) end
end

local function move_up(line, place)
  local id = redis.call("ZRANGE", line, place, place)[1]
  local job = id and jobs.load(id)
  if job and job.status == statuses.THROTTLED then
    set_due(job, place)
    return_to_wheel(job)
  end
end

function key_rates.leave(job)
  if not flags.has(job, flags.IN_RATE_LINE) then return end
  local line = redis_key("rate_line", job)
  redis.call("ZREM", line, job.id)
  flags.clear(job, flags.IN_RATE_LINE)
  -- The front is never left throttled, whatever mix of rates and priorities the line has.
  move_up(line, 0)
  if last_place_ahead(job) > 0 then move_up(line, last_place_ahead(job)) end
end

function key_rates.note_start(job)
  local gap, allowed_at = gap_of(job), next_start(job)
  local slack = math.max(gap * SLACK_SHARE, LEAST_SLACK_MS)
  local counts_from = now > allowed_at + gap + slack and now or math.max(allowed_at, now - slack)
  redis.call("SET", redis_key("next_start", job), counts_from + gap, "PX", math.ceil(2 * gap) + KEEP_MS)
  key_rates.leave(job)
end

return key_rates
