#!lua flags=allow-oom
-- Lease the jobs that Kafka has delivered. This is the idempotency check: a stale or repeated record gets nothing.
-- args: ids and their dispatch numbers, and those of claims.lua.
-- Returns the refusals, flat: a job's place, then claim's verdict. A repeat with the same lease gets the same jobs.
-- include: claims
local jobs, dispatches, lane, refusals = load_jobs(args.ids), args.dispatches, args.lane, {}
load_plans(jobs)
for i = 1, #jobs do
  local job, verdict = jobs[i], DROPPED
  -- A record that was sent again can come twice in one claim.
  if job and job.dispatch == dispatches[i] and job.lane == lane and not change_of[job] then
    if job.status == PENDING then
      verdict = claim(job)
    elseif holds_lease(job, lease) then
      move(job, PROCESSING, lease_ends)
      verdict = GRANTED
    end
  end
  if verdict then
    refusals[#refusals + 1] = i - 1
    refusals[#refusals + 1] = verdict
  end
end
return commit_claim(refusals)
