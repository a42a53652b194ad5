-- What a job does as it falls due: it becomes pending, unless its key is taken and its overlap rule says otherwise.
local changes = require("changes")
local flags = require("flags")
local holders = require("holders")
local job_rules = require("job_rules")
local jobs = require("jobs")
local key_lines = require("key_lines")
local obstacles = require("obstacles")
local pending = require("pending")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local overlap = {}

local STALLED_MS = 60000

-- A timely occurrence is one that a schedule made for its own time, and that has yet to start.
local function is_timely_occurrence(job)
  return job.attempt == 0 and flags.has(job, flags.OCCURRENCE) and not flags.has(job, flags.CATCH_UP)
end

local function wait_in_line(key, job)
  changes.move(job, statuses.WAITING, job.due)
  if job_rules.of(job).priority ~= 0 then key_lines.place_by_priority(job) end
  key_lines.advance(key)
  -- Waiting for a key never counts as being late.
  if job.status == statuses.WAITING then flags.clear(job, flags.MAY_MISFIRE) end
end

-- The details of an ending that another job caused. Ids look alike, so the reason begins with what that job is.
local function because(cause, deed)
  local rules = job_rules.of(cause)
  local who = rules.schedule == "" and "a job of type '" .. cause.type or "a run of '" .. rules.schedule_name
  return { reason = who .. "' " .. deed .. " (job " .. cause.id .. ")", caused_by = cause.id }
end

local function skip(key, job, cause_id, verb)
  require("endings").end_as(
    job,
    statuses.SKIPPED,
    because(jobs.load(cause_id), verb .. " its key '" .. key.name .. "'")
  )
end

-- Under misfire `latest`, an occurrence takes the place of an earlier one that never started. Returns whether it did.
local function supersede(key, job)
  for _, holder in ipairs(holders.list(key)) do
    local earlier = jobs.load(holder.id)
    local is_same_schedule = job_rules.of(earlier).schedule == job_rules.of(job).schedule
    if is_timely_occurrence(earlier) and is_same_schedule and earlier.due < job.due then
      -- It keeps the earlier one's place among the pending jobs, or a long backlog could put off every occurrence.
      local place = statuses.is_claimable(earlier.status) and earlier.at or earlier.due
      key_lines.leave(earlier)
      require("endings").miss(earlier, because(job, "fell due before this one had started"))
      key_lines.leave(job)
      key_lines.give(key, job)
      if statuses.is_claimable(job.status) then job.at = place end
      return true
    end
  end
  return false
end

-- Go to the front of the line, and cancel as many holders and earlier replacers as it takes to make room.
local function replace(key, job)
  local rivals = {}
  for _, holder in ipairs(holders.list(key)) do
    local rival = jobs.load(holder.id)
    if not flags.has(rival, flags.STOP) then rivals[#rivals + 1] = rival end
  end
  for _, id in ipairs(redis.call("ZRANGE", key_lines.of(key), key_lines.FRONT, key_lines.FRONT, "BYSCORE")) do
    rivals[#rivals + 1] = jobs.load(id)
  end
  local excess = #rivals + 1 - holders.limit(key, job_rules.of(job).limit)
  key_lines.join(job, key_lines.FRONT)
  wait_in_line(key, job)
  for i = 1, excess do
    require("endings").cancel(rivals[i], because(job, "replaced it"))
  end
end

-- The id of a holder for whose sake a newcomer may be skipped, if there is one. A catch-up or backfill is no such
-- holder, unless it has long been unable to start: the cause is then an outage, during which jobs must not pile up.
local function holder_to_skip_for(key)
  for _, holder in ipairs(holders.list(key)) do
    local job = jobs.load(holder.id)
    local is_stalled = job.attempt == 0 and shard.now - holder.since > STALLED_MS
    if is_stalled or not flags.has(job, flags.CATCH_UP) then return holder.id end
  end
  return nil
end

-- Under `wait`, one occurrence of a schedule waits, and further ones are skipped.
local function wait_alone(key, job, schedule_id)
  local id = redis.call("HGET", redis_keys.WAITING_RUNS, schedule_id)
  local waiter = id and jobs.load(id)
  if waiter and waiter.status == statuses.WAITING and holder_to_skip_for(key) then
    return skip(key, job, id, "was already waiting for")
  end
  wait_in_line(key, job)
  if job.status == statuses.WAITING then redis.call("HSET", redis_keys.WAITING_RUNS, schedule_id, job.id) end
end

-- The job keeps its due time, and is looked at less often the longer it has waited.
local function wait_for_journal(job)
  changes.move(job, statuses.SCHEDULED, shard.now + math.min(math.max(shard.now - job.due, 10), 1000))
end

function overlap.fall_due(job)
  if obstacles.stop(job) then return end
  local rules = job_rules.of(job)
  if shard.is_journalled and rules.max_lost == 0 and require("journal").is_start_held(job) then
    return wait_for_journal(job)
  end
  if rules.overlap == job_rules.ALLOW or flags.has(job, flags.HOLDS_KEY) then return pending.add(job) end

  local key = holders.key_of(job)
  local has_room = not holders.is_full(key, rules.limit)
  local is_blocked_occurrence = not has_room and is_timely_occurrence(job)
  if is_blocked_occurrence and rules.supersedes and supersede(key, job) then return end

  if flags.has(job, flags.IN_LINE) then
    if is_blocked_occurrence and rules.overlap == job_rules.WAIT then return wait_alone(key, job, rules.schedule) end
    return wait_in_line(key, job)
  end
  if has_room then return key_lines.give(key, job) end
  if rules.overlap == job_rules.REPLACE then return replace(key, job) end
  local cause = holder_to_skip_for(key)
  if cause then return skip(key, job, cause, "held") end
  -- Only catch-ups or backfills hold the key, and they cause no skips.
  key_lines.join(job, job.due)
  wait_in_line(key, job)
end

return overlap
