-- Taking back a schedule's jobs when it is edited, paused or deleted.
-- include: endings, history, plan

-- Occurrences that are not due yet are taken back; with `everything`, so is every job that has not started.
-- Jobs too old for the history are caught by their epoch when they fall due or are claimed.
local function void_jobs(schedule, plan, everything, details)
  if everything then note_voiding(tonumber(call("HGET", META, "id_time")) or 0) end
  local jobs = recent_jobs(schedule)
  -- Newest first, so that a freed key is not handed to a job that is about to go.
  for i = #jobs, 1, -1 do
    local job = jobs[i]
    if is_unstarted(job) and has(job, OCCURRENCE) and job.first_due > plan.cursor then
      -- The cursor has gone back before it, so the new version decides about this time afresh.
      call("ZREM", key_of.history(schedule), job.id)
      withdraw(job, GONE)
      plan.made = plan.made - 1
    elseif is_unstarted(job) and (everything or job.due > now) then
      end_job(job, CANCELLED, details)
    end
  end
end
