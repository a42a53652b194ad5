#!lua flags=allow-oom
-- Record how attempts ended, for those that still hold their leases.
-- args: ids, leases and outcomes, side by side. An outcome is true for a completion with no result, or a map with
--       `kind` (completed, failed, released, lost, stopped) and, as fit, result, details, retry_ms and reason.
-- Returns the exceptions, flat: a job's place, then "lost", or "repeat" if this lease has already reported.
-- include: endings, keyed_batch
local results, exceptions = {}, {}

-- Work that was done counts, even if the job was being cancelled.
local function complete(job)
  emit(job, "completed")
  if job.retries > 0 then emit(job, "retry_succeeded") end
  withdraw(job, COMPLETED)
end

local finish = {}

function finish.completed(job, outcome)
  results[#results + 1] = job.id
  results[#results + 1] = outcome.result
  complete(job)
end

finish.failed = fail

function finish.lost(job, outcome)
  lose_lease(job, outcome.details)
end

-- A release costs the job nothing, and it keeps its key.
function finish.released(job, outcome)
  if end_attempt(job, "released", outcome.details) then return end
  if rules_of(job).max_lost > 0 then return make_pending(job) end
  end_job(job, DEAD, { reason = job.worker .. " shut down while running it, and max_lost_leases 0 forbids a rerun" })
end

function finish.stopped(job, outcome)
  if not end_attempt(job) then finish.released(job, outcome) end
end

local leases, outcomes = args.leases, args.outcomes
local jobs, places = load_with_keys(args.ids, function(job, place)
  return outcomes[place] == true and job.lease == leases[place]
end)
for i = 1, #jobs do
  local job, lease, outcome = jobs[i], leases[places[i]], outcomes[places[i]]
  if not holds_lease(job, lease) then
    note_places(exceptions, places, i, job and job.lease == lease and lease ~= "" and "repeat" or "lost")
  elseif has(job, TIMED_OUT) then
    fail_as_timed_out(job)
    if outcome == true or outcome.kind == "completed" then note_places(exceptions, places, i, "lost") end
  elseif outcome == true then
    complete(job)
  else
    finish[outcome.kind](job, outcome)
  end
end
call_with("HSET", RESULTS, results)
return commit(exceptions)
