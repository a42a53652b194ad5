-- The claim, shared by jobs that come through Kafka and those taken straight from Redis.
-- args: lane, lease, worker, lease_ms; types, the set that the claimer knows (absent: all);
--       allowance, the rate tokens that it has taken.
-- include: obstacles
local GRANTED, DROPPED, PAUSED, THROTTLED = false, 0, -1, -2

local gate, allowance = call("HGET", GATES, args.lane), args.allowance or 0
local lease, lease_ends, types = args.lease, now + args.lease_ms, args.types

-- Returns GRANTED, DROPPED, PAUSED, THROTTLED, or the milliseconds until the job is due.
local function claim(job)
  if job.due > now then return job.due - now end
  if gate == "paused" then return PAUSED end
  if meets_obstacle(job) then return DROPPED end
  if types and not types[job.type] then
    shelve(job)
    return DROPPED
  end
  if gate then
    if allowance < 1 then return THROTTLED end
    allowance = allowance - 1
  end
  if job.status == PARKED then unshelve(job) end
  if job.rules ~= "" and rules_of(job).expires > 0 then call("ZREM", EXPIRING, job.id) end
  job.attempt, job.started, job.lease, job.worker = job.attempt + 1, now, lease, args.worker
  move(job, PROCESSING, lease_ends)
  return GRANTED
end

local function commit_claim(value)
  if #changed > 0 and call("HSET", LEASING, args.lane, args.lease_ms) == 1 then
    call("HSETNX", META, "checked_at", now)
  end
  return commit(value)
end
