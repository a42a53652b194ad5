#!lua flags=allow-oom
-- Act on what time has overtaken: leases that ran out, jobs that expired unstarted, and SLAs that passed.
-- args: limit; longest_gap, beyond which a pause between two calls means that Redis may have been away.
-- Returns { leases reclaimed, whether there may be more to do }.
-- include: obstacles
-- The lane's latest lease may be far longer than the others.
local LONGEST_GRACE_MS = 15000
local budget, reclaimed = args.limit, 0

local function overdue(key, at)
  local jobs = load_jobs(oldest(key, at, budget))
  budget = budget - #jobs
  return ipairs(jobs)
end

local leasing = call("HGETALL", LEASING)
if #leasing > 0 then
  local times = call("HMGET", META, "checked_at", "back_at")
  local back_at = now - (tonumber(times[1]) or 0) > args.longest_gap and now or tonumber(times[2]) or 0
  call("HSET", META, "checked_at", now, "back_at", back_at)
  for i = 1, #leasing, 2 do
    local key = key_of.index("leased", leasing[i])
    if call("EXISTS", key) == 0 then
      call("HDEL", LEASING, leasing[i])
    -- Nobody could renew while Redis was away, so everybody gets one renewal period first.
    elseif now >= back_at + math.min(leasing[i + 1] / 3, LONGEST_GRACE_MS) then
      for _, job in overdue(key, now) do
        job.lease, reclaimed = "", reclaimed + 1
        lose_lease(job, { error = job.worker .. " stopped renewing the lease" })
      end
    end
  end
  -- A shard without leases is not checked, and that is no gap.
  if call("EXISTS", LEASING) == 0 then call("HDEL", META, "checked_at") end
end

for _, job in overdue(EXPIRING, now - 1) do expire(job) end

for _, job in overdue(DEADLINES, now - 1) do
  call("ZREM", DEADLINES, job.id)
  emit(job, "sla_missed")
end
return commit({ reclaimed, budget == 0 })
