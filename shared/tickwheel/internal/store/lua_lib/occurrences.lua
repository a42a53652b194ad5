-- Making the jobs of a schedule's due times, and taking them back.
local creation = require("creation")
local deletion = require("deletion")
local endings = require("endings")
local flags = require("flags")
local history = require("history")
local job_ids = require("job_ids")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local statuses = require("statuses")

local occurrences = {}

local stem, place = nil, 0

-- Whether a nominal time has its job or its record. An edit can move the cursor back over one that was cancelled.
function occurrences.exists(schedule_id, at)
  for _, row in ipairs(history.rows_at(schedule_id, at)) do
    if not history.is_job_row(row) or flags.has(jobs.load(row), flags.OCCURRENCE) then return true end
  end
  return false
end

-- Make the job of the nominal time `at`, unless that time has one. `work` is { queue_id, type, rules }.
function occurrences.make(schedule_id, plan, work, body, at, due, its_flags)
  if occurrences.exists(schedule_id, at) then return end
  if not stem or place == job_ids.MOST_PLACES then
    stem, place = job_ids.new_stem(), 0
  end
  local job = creation.create(job_ids.make(stem, place), work, body, at, due, its_flags)
  redis.call("ZADD", redis_keys.history(schedule_id), at, job.id)
  place, plan.made = place + 1, plan.made + 1
end

-- Delete the unstarted occurrences beyond the plan's cursor, and cancel other unstarted jobs if `is_dropped(job)`.
-- One beyond the cursor is cancelled too if it is dropped and its time is no later than `passed`, as jitter allows.
-- Returns the cancelled ones, each as { nominal time, id }. Jobs too old for the history are left to their epoch.
function occurrences.take_back(schedule_id, plan, passed, is_dropped, details)
  local recent, dropped = history.recent_jobs(schedule_id), {}
  -- The newest go first, so that a freed key is not handed to a job that is about to go.
  for i = #recent, 1, -1 do
    local job = recent[i]
    local is_beyond_cursor = flags.has(job, flags.OCCURRENCE) and job.first_due > plan.cursor
    if jobs.is_unstarted(job) and is_beyond_cursor and (job.first_due > passed or not is_dropped(job)) then
      -- The cursor has gone back before this time, so the new version decides about it afresh.
      redis.call("ZREM", redis_keys.history(schedule_id), job.id)
      endings.withdraw(job, statuses.ABSENT)
      deletion.delete_own_keys(job)
      plan.made = plan.made - 1
    elseif jobs.is_unstarted(job) and is_dropped(job) then
      endings.end_as(job, statuses.CANCELLED, details)
      dropped[#dropped + 1] = { job.first_due, job.id }
    end
  end
  return dropped
end

return occurrences
