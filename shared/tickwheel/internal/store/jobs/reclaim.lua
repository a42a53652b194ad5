#!lua flags=allow-oom
-- Act on what time has overtaken: leases that ran out, jobs that expired before they started, and SLAs that passed.
-- args: limit; longest_gap, beyond which a pause between two calls means that Redis may have been away.
-- Returns { how many leases it reclaimed, whether there may be more to do }.
local attempts = require("attempts")
local changes = require("changes")
local commands = require("commands")
local endings = require("endings")
local events = require("events")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now
-- The grace follows from a queue's latest lease, which may be far longer than its others.
local LONGEST_GRACE_MS = 15000
local budget, reclaimed = args.limit, 0

local function overdue_jobs(key, at)
  local found = jobs.load_many(commands.up_to(key, at, budget))
  budget = budget - #found
  return found
end

-- Note this check, and return when Redis last came back from being away.
local function note_check()
  local times = redis.call("HMGET", redis_keys.META, "checked_at", "back_at")
  local back_at = now - (tonumber(times[1]) or 0) > args.longest_gap and now or tonumber(times[2]) or 0
  redis.call("HSET", redis_keys.META, "checked_at", now, "back_at", back_at)
  return back_at
end

local function reclaim_leases(queue_id, lease_ms, back_at)
  local key = redis_keys.index("leased", queue_id)
  if redis.call("EXISTS", key) == 0 then return redis.call("HDEL", redis_keys.LEASE_LENGTHS, queue_id) end
  -- Nobody could renew while Redis was away, so everybody gets one renewal period first.
  if now < back_at + math.min(lease_ms / 3, LONGEST_GRACE_MS) then return end
  for _, job in ipairs(overdue_jobs(key, now)) do
    job.lease, reclaimed = "", reclaimed + 1
    attempts.lose_lease(job, { error = job.worker .. " stopped renewing the lease" })
  end
end

local lease_lengths = redis.call("HGETALL", redis_keys.LEASE_LENGTHS)
if #lease_lengths > 0 then
  local back_at = note_check()
  for i = 1, #lease_lengths, 2 do
    reclaim_leases(lease_lengths[i], lease_lengths[i + 1], back_at)
  end
  -- A shard without leases is not checked, and that must not look like an outage.
  if redis.call("EXISTS", redis_keys.LEASE_LENGTHS) == 0 then redis.call("HDEL", redis_keys.META, "checked_at") end
end

for _, job in ipairs(overdue_jobs(redis_keys.EXPIRING, now - 1)) do
  endings.expire(job)
end

for _, job in ipairs(overdue_jobs(redis_keys.DEADLINES, now - 1)) do
  redis.call("ZREM", redis_keys.DEADLINES, job.id)
  events.add(job, "sla_missed")
end
return changes.commit({ reclaimed, budget == 0 })
