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

-- Note this check, and return the start and the end of the last time that Redis was away.
local function note_check()
  local times = redis.call("HMGET", redis_keys.META, "checked_at", "away_at", "back_at")
  local checked_at, away_at, back_at = tonumber(times[1]) or 0, tonumber(times[2]) or 0, tonumber(times[3]) or 0
  if now - checked_at > args.longest_gap then
    -- Two gaps close together are one outage.
    away_at, back_at = checked_at > back_at + args.longest_gap and checked_at or away_at, now
  end
  redis.call("HSET", redis_keys.META, "checked_at", now, "away_at", away_at, "back_at", back_at)
  return away_at, back_at
end

local function reclaim_leases(queue_id, lease_ms, away_at, back_at)
  local key = redis_keys.index("leased", queue_id)
  if redis.call("EXISTS", key) == 0 then return redis.call("HDEL", redis_keys.LEASE_LENGTHS, queue_id) end
  -- Nobody could renew while Redis was away, so everybody gets time to do so first.
  local grace_ends = back_at + math.min(lease_ms / 3, back_at - away_at, LONGEST_GRACE_MS)
  if now < grace_ends then return end
  for _, job in ipairs(overdue_jobs(key, now)) do
    job.lease, reclaimed = "", reclaimed + 1
    if tonumber(redis.call("ZSCORE", key, job.id)) <= grace_ends then
      attempts.release(job, { reason = "its lease ran out during an outage" })
    else
      attempts.lose_lease(job, { error = job.worker .. " stopped renewing the lease" })
    end
  end
end

local lease_lengths = redis.call("HGETALL", redis_keys.LEASE_LENGTHS)
if #lease_lengths > 0 then
  local away_at, back_at = note_check()
  for i = 1, #lease_lengths, 2 do
    reclaim_leases(lease_lengths[i], lease_lengths[i + 1], away_at, back_at)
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
