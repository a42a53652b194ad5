#!lua flags=allow-oom
-- Create, edit, pause or resume schedules, each only if it still has the version that the caller read.
-- args: id_tail; schedules, each with id, version (0 to create), epoch, spec, queue_id, owner, name, jitter, paused,
-- event, intake_position?, look_at (when a planner is first needed, if ever), and, if any run is affected, restart:
--   pauses, changes_work, keeps_times   what kind of change it is
--   lacking                             nominal times of the old version that the new one does not have
--   times, about, earlier               those of them that no planner has reached
--   make, queue_id, type, rules         the other times that no planner has reached, each as { nominal time, body }
-- Returns for each { "ok", "stale", "gone" or "replay"; the runs that it dropped, each as { nominal time, job id? } }.
local changes = require("changes")
local commands = require("commands")
local epochs = require("epochs")
local events = require("events")
local flags = require("flags")
local history = require("history")
local intake_offsets = require("intake_offsets")
local jobs = require("jobs")
local occurrences = require("occurrences")
local plans = require("plans")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")

local now = shard.now

-- The cursor has jumped from where a planner had `reached`, so each time between gets its job or its record now.
local function settle_unmade_times(put, plan, reached, passed, dropped)
  local change, missed = put.restart, {}
  for _, run in ipairs(change.make) do
    local at, body = unpack(run)
    if at > reached and at <= plan.cursor then
      occurrences.make(put.id, plan, change, body, at, at + plan.jitter, flags.OCCURRENCE + flags.MAY_MISFIRE)
    end
  end
  for _, at in ipairs(change.times) do
    if at > reached and at <= passed and not occurrences.exists(put.id, at) then
      missed[#missed + 1], dropped[#dropped + 1] = at, { at, false }
    end
  end
  local earlier = change.earlier
  history.record_missed(put.id, missed, change.about, earlier and earlier.scheduled_at > reached and earlier)
end

-- A run that the new jitter makes overdue starts now: it is not late, and must not fall behind later runs.
local function shorten_jitter(put)
  for _, job in ipairs(history.recent_jobs(put.id)) do
    local due = math.max(now, job.first_due + put.jitter)
    if jobs.is_unstarted(job) and job.status == statuses.SCHEDULED and due < job.due then wheel.add(job, due) end
  end
end

-- Take back the runs that the new version must decide afresh, and plan on from now. Returns the dropped runs.
local function restart(put, plan)
  local change, is_lacking = put.restart, {}
  for _, at in ipairs(change.lacking) do
    is_lacking[at] = true
  end
  local function is_dropped(job)
    if change.pauses then return true end
    return flags.has(job, flags.OCCURRENCE) and is_lacking[job.first_due] and (change.changes_work or job.due > now)
  end

  -- Every nominal time up to here was due under the old version, or would be in the past under the new one.
  local cursor = math.max(plan.floor, now - math.min(plan.jitter, put.jitter))
  plan.floor = cursor
  -- Where both versions have the same times, a planner that is behind goes on from where it is.
  if change.keeps_times then cursor = math.min(cursor, plan.cursor) end
  if put.epoch ~= plan.epoch then epochs.doubt_all_jobs() end

  local reason = "its schedule was " .. (put.paused and "paused" or "edited") .. " before it started"
  -- A pause drops no time that jitter has put off, since it may end before that run is due.
  local reached, passed = plan.cursor, put.paused and cursor or now
  plan.cursor, plan.epoch = cursor, put.epoch
  local dropped = occurrences.take_back(put.id, plan, passed, is_dropped, { reason = reason })
  settle_unmade_times(put, plan, reached, passed, dropped)
  if put.jitter < plan.jitter then shorten_jitter(put) end
  plans.look_again(put.id, put.look_at)
  return dropped
end

local function put_schedule(put)
  if intake_offsets.is_replay(put.intake_position) then return { "replay", {} } end
  local plan, dropped = plans.load(put.id), {}
  if (plan and plan.version or 0) ~= put.version then return { "stale", {} } end
  if plan then
    plans.unlist(put.id, plan)
    if put.restart then dropped = restart(put, plan) end
  elseif redis.call("EXISTS", redis_keys.tombstone(put.id)) == 1 then
    return { "gone", {} }
  else
    plan = { epoch = 0, version = 0, cursor = now, floor = now, judged = 0, trimmed = 0, made = 0, created = now }
    plans.look_again(put.id, put.look_at)
  end
  plan.version, plan.updated, plan.paused, plan.jitter = plan.version + 1, now, put.paused, put.jitter
  plan.queue_id, plan.owner, plan.name = put.queue_id, put.owner, put.name
  plans.store(put.id, plan)
  plans.list(put.id, plan)
  redis.call("HSET", redis_keys.SPECS, put.id, put.spec)
  redis.call("HDEL", redis_keys.DAMAGED, put.id)
  events.add(false, unpack(put.event))
  intake_offsets.advance(put.intake_position)
  return { "ok", dropped }
end

local next_look, verdicts = commands.lowest_score(redis_keys.PLANNING), {}
for i, put in ipairs(shard.args.schedules) do
  verdicts[i] = put_schedule(put)
end
if commands.lowest_score(redis_keys.PLANNING) ~= next_look then shard.wake("plan") end
return changes.commit(verdicts)
