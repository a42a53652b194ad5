-- A schedule's plan says how far its occurrences have been made. schedules/stored_schedule.py reads the same layout.
--   epoch    counts pauses and edits, as epochs.lua explains
--   version  rises on every change
--   cursor   every nominal time up to here has a job or is recorded as missed
--   floor    an edit can move the cursor back, but never past where the last edit left it
--   judged   the misfire rule has been applied to every due time before this
--   trimmed  the latest nominal time that has left the history
--   made     how many jobs the schedule has made
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

local plans = {}

local LAYOUT = "<I4I4Bddddddddsss"

function plans.decode(packed)
  local epoch, version, paused, cursor, floor, judged, trimmed, made, created, updated, jitter, queue_id, owner, name =
    struct.unpack(LAYOUT, packed)
  return {
    epoch = epoch,
    version = version,
    paused = paused == 1,
    cursor = cursor,
    floor = floor,
    judged = judged,
    trimmed = trimmed,
    made = made,
    created = created,
    updated = updated,
    jitter = jitter,
    queue_id = queue_id,
    owner = owner,
    name = name,
  }
end

-- Returns false if there is no such schedule, or if its plan is damaged.
function plans.load(id)
  local is_readable, plan = pcall(plans.decode, redis.call("HGET", redis_keys.PLANS, id))
  return is_readable and plan
end

function plans.store(id, plan)
  -- stylua: ignore
  local packed = struct.pack(LAYOUT, plan.epoch, plan.version, plan.paused and 1 or 0, plan.cursor, plan.floor,
    plan.judged, plan.trimmed, plan.made, plan.created, plan.updated, plan.jitter, plan.queue_id, plan.owner, plan.name)
  redis.call("HSET", redis_keys.PLANS, id, packed)
  shard.note_change("schedule", id)
end

local function index_of(plan) return redis_keys.index(plan.paused and "paused" or "active", plan.queue_id) end

local function owned_by(plan) return redis_keys.owned(queue_ids.tenant_of(plan.queue_id), plan.owner) end

-- Add the schedule to the lists of its queue and of its owner.
function plans.list(id, plan)
  redis.call("ZADD", index_of(plan), plan.created, id)
  if plan.owner ~= "" then redis.call("ZADD", owned_by(plan), 0, id) end
end

function plans.unlist(id, plan)
  redis.call("ZREM", index_of(plan), id)
  if plan.owner ~= "" then redis.call("ZREM", owned_by(plan), id) end
end

-- Say when a planner must next look at the schedule: at `at`, or never without it, or at once if jobs await it.
function plans.look_again(id, at)
  at = redis.call("EXISTS", redis_keys.returned(id)) == 1 and 0 or at
  if at then
    redis.call("ZADD", redis_keys.PLANNING, at, id)
  else
    redis.call("ZREM", redis_keys.PLANNING, id)
  end
end

return plans
