#!lua flags=allow-oom
-- Lease the jobs that Kafka has delivered. This is the idempotency check: a stale or repeated record gets nothing.
-- args: ids and their dispatch numbers, and those of claims.lua.
-- Returns the refusals, flat: a job's place, then claim's verdict. A repeat with the same lease gets the same jobs.
-- include: claims
local dispatches, lane, refusals = args.dispatches, args.lane, {}

-- Rate tokens and shelves take jobs one by one.
local jobs, places = load_twins(args.ids, function(job, place)
  return job.dispatch == dispatches[place] and not gate and (not types or types[job.type])
    and has_clear_way(job, args.ids[place])
end)
for i = 1, #jobs do
  local job, verdict = jobs[i], DROPPED
  -- A record that was sent again can come twice in one claim.
  if job and job.dispatch == dispatches[places[i]] and job.lane == lane and not change_of[job] then
    if job.status == PENDING then
      verdict = claim(job)
    elseif holds_lease(job, lease) then
      move(job, PROCESSING, lease_ends)
      verdict = GRANTED
    end
  end
  if verdict then note_places(refusals, places, i, verdict) end
end
return commit_claim(refusals)
