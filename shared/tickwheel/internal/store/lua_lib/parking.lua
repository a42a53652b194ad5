-- Parked jobs are due, but are not sent through Kafka: only claim_direct.lua takes them.
-- A job is parked when an executor that does not know its type claims it, or when it is quarantined.
-- A queue has a set of parked jobs for each kind. A kind is "!" for quarantined jobs or else "+", and then the type.
local commands = require("commands")
local ranks = require("ranks")
local redis_keys = require("redis_keys")

local parking = {}

-- After this many lost leases a job may be what kills its executors, so each runs at most one such job at a time.
local QUARANTINED_AFTER = 2

function parking.is_quarantined(job) return job.lost >= QUARANTINED_AFTER end

local function kind_of(job) return (parking.is_quarantined(job) and "!" or "+") .. job.type end

function parking.add(job)
  redis.call("SADD", redis_keys.parked_kinds(job.queue_id), kind_of(job))
  redis.call("ZADD", redis_keys.parked(job.queue_id, kind_of(job)), ranks.of(job, job.due), job.id)
end

function parking.remove(job)
  local key = redis_keys.parked(job.queue_id, kind_of(job))
  redis.call("ZREM", key, job.id)
  if redis.call("EXISTS", key) == 0 then redis.call("SREM", redis_keys.parked_kinds(job.queue_id), kind_of(job)) end
end

-- Producers can park any number of types, and executors ask several times a second. So past this many kinds, a claimer
-- asks for those that it knows, or takes a random sample if it knows all.
local MOST_KINDS = 50

local function kinds_to_try(queue_id, types)
  local key = redis_keys.parked_kinds(queue_id)
  local sample = redis.call("SRANDMEMBER", key, MOST_KINDS)
  if #sample < MOST_KINDS or not types then return sample end
  local known = {}
  for job_type in pairs(types) do
    local is_parked = redis.call("SMISMEMBER", key, "!" .. job_type, "+" .. job_type)
    if is_parked[1] == 1 then known[#known + 1] = "!" .. job_type end
    if is_parked[2] == 1 then known[#known + 1] = "+" .. job_type end
  end
  return known
end

-- The sets of a queue that a claimer may take from, each as { key, is_quarantined }, with the quarantined ones first.
-- `types` is the set of types that it knows, or nil for all.
function parking.sets_for(queue_id, types, may_take_quarantined)
  local found = {}
  for _, kind in ipairs(kinds_to_try(queue_id, types)) do
    local is_quarantined = string.sub(kind, 1, 1) == "!"
    if (may_take_quarantined or not is_quarantined) and (not types or types[string.sub(kind, 2)]) then
      local set = { key = redis_keys.parked(queue_id, kind), is_quarantined = is_quarantined }
      table.insert(found, is_quarantined and 1 or #found + 1, set)
    end
  end
  return found
end

function parking.first_due(set) return select(2, ranks.split(commands.lowest_score(set.key))) end

return parking
