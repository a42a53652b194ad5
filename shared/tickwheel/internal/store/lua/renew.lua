#!lua flags=allow-oom
-- Extend leases, for the attempts that still hold them.
-- args: ids and their leases; lease_ms.
-- Returns the exceptions, flat: a job's place, then "lost", or "stop" for one that is renewed but has been cancelled.
-- include: state
local renewals, exceptions = {}, {}
for i, job in ipairs(load_jobs(args.ids)) do
  local holds = holds_lease(job, args.leases[i])
  if holds then
    local scores = renewals[job.lane] or {}
    local n = #scores
    renewals[job.lane], scores[n + 1], scores[n + 2] = scores, now + args.lease_ms, job.id
  end
  if not holds or has(job, STOP) then
    exceptions[#exceptions + 1] = i - 1
    exceptions[#exceptions + 1] = holds and "stop" or "lost"
  end
end
for lane, scores in pairs(renewals) do call_with("ZADD", key_of.index("leased", lane), scores) end
return reply(exceptions)
