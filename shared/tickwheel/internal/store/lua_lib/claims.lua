-- Leasing a job, whether it came through Kafka or is taken straight from Redis. The script must have these arguments:
--   queue_id, lease, worker, and those of leases.lua
--   types?      the set of types that the claimer knows; absent, it knows all
--   allowance?  how many jobs the queue's rate limit lets it start
local changes = require("changes")
local flags = require("flags")
local job_rules = require("job_rules")
local leases = require("leases")
local obstacles = require("obstacles")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

-- These are the answers to a claim. A positive answer is the milliseconds until the job is due.
local claims = { GRANTED = false, DROPPED = 0, PAUSED = -1, THROTTLED = -2 }

local args, now = shard.args, shard.now
local queue_mode = redis.call("HGET", redis_keys.QUEUE_MODES, args.queue_id)
local allowance = args.allowance or 0

local function knows_type(job) return not args.types or args.types[job.type] end

function claims.is_paused() return queue_mode == "paused" end

-- Whether neither its queue nor its type can hold a job back. Only such jobs get one answer for a group, since rate
-- tokens and parking take jobs one by one.
function claims.is_unhindered(job) return not queue_mode and knows_type(job) end

-- A claim whose reply was lost is made again with the same lease, and gets the same jobs.
function claims.grant_again(job) changes.move(job, statuses.PROCESSING, leases.end_for(job)) end

-- Start the next attempt of a claimable job, or say why not.
function claims.try(job)
  if job.due > now then return job.due - now end
  if claims.is_paused() then return claims.PAUSED end
  if obstacles.stop(job) then return claims.DROPPED end
  if not knows_type(job) then
    require("pending").park(job)
    return claims.DROPPED
  end
  local rules = job_rules.of(job)
  if rules.rate and require("key_rates").is_too_soon(job) then
    if job.status == statuses.PARKED then require("parking").remove(job) end
    require("key_rates").put_off(job)
    return claims.DROPPED
  end
  if queue_mode == "limited" then
    if allowance < 1 then return claims.THROTTLED end
    allowance = allowance - 1
  end
  if job.status == statuses.PARKED then require("parking").remove(job) end
  if rules.expires > 0 then redis.call("ZREM", redis_keys.EXPIRING, job.id) end
  if rules.overlap == job_rules.DEBOUNCE then require("debounced").forget(job) end
  flags.clear(job, flags.SUSPENDED)
  job.attempt, job.started, job.lease, job.worker = job.attempt + 1, now, args.lease, args.worker
  changes.move(job, statuses.PROCESSING, leases.end_for(job))
  if rules.rate then require("key_rates").note_start(job) end
  return claims.GRANTED
end

-- reclaim.lua looks only at the queues that are noted here.
changes.also_write(function()
  if changes.are_any() and redis.call("HSET", redis_keys.LEASE_LENGTHS, args.queue_id, args.lease_ms) == 1 then
    redis.call("HSETNX", redis_keys.META, "checked_at", now)
  end
end)

return claims
