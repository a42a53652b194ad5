-- Taking back a schedule's jobs when it is edited, paused or deleted.
-- include: endings, history, plan

-- Have every job that exists now checked against its schedule's epoch, when it falls due or is claimed.
local function check_epochs() note_voiding(tonumber(call("HGET", META, "id_time")) or 0) end

-- Occurrences beyond the cursor are taken back, and other unstarted jobs are cancelled if `is_dropped(job)`.
-- Returns the cancelled ones, each as { nominal time, id }. Jobs too old for the history are left to their epoch.
local function void_jobs(schedule, plan, is_dropped, details)
  local jobs, dropped = recent_jobs(schedule), {}
  -- Newest first, so that a freed key is not handed to a job that is about to go.
  for i = #jobs, 1, -1 do
    local job = jobs[i]
    if is_unstarted(job) and has(job, OCCURRENCE) and job.first_due > plan.cursor then
      -- The cursor has gone back before it, so the new version decides about this time afresh.
      call("ZREM", key_of.history(schedule), job.id)
      withdraw(job, GONE)
      plan.made = plan.made - 1
    elseif is_unstarted(job) and is_dropped(job) then
      end_job(job, CANCELLED, details)
      dropped[#dropped + 1] = { job.first_due, job.id }
    end
  end
  return dropped
end
