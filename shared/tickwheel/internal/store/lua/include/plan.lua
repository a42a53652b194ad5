-- A schedule's plan: how far its occurrences have been made. plan.py reads the same layout.
--   epoch    its low 16 bits count pauses, which void unstarted jobs; the rest count edits of what those would do
--   version  rises on every edit
--   cursor   every nominal time up to here has a job or is recorded as missed
--   floor    an edit can move the cursor back, but never past where the last one left it
--   judged   the misfire rule has been applied to every due time before this
--   trimmed  the latest nominal time that has left the history
local PLAN = "<I4I4Bddddddddsss"

local function decode_plan(packed)
  local epoch, version, paused, cursor, floor, judged, trimmed, made, created, updated, jitter, lane, owner, name =
    struct.unpack(PLAN, packed)
  return {
    epoch = epoch, version = version, paused = paused == 1, cursor = cursor, floor = floor, judged = judged,
    trimmed = trimmed, made = made, created = created, updated = updated, jitter = jitter, lane = lane, owner = owner,
    name = name,
  }
end

-- False if there is no such schedule, or if its plan is damaged.
local function load_plan(id)
  local readable, plan = pcall(decode_plan, call("HGET", PLANS, id))
  return readable and plan
end

local function store_plan(id, plan)
  call("HSET", PLANS, id, struct.pack(PLAN, plan.epoch, plan.version, plan.paused and 1 or 0, plan.cursor, plan.floor,
    plan.judged, plan.trimmed, plan.made, plan.created, plan.updated, plan.jitter, plan.lane, plan.owner, plan.name))
end

local function schedule_index(plan) return key_of.index(plan.paused and "paused" or "active", plan.lane) end

-- Whether the planner should make the next occurrences, and when.
local function look_again(id, at)
  if at then call("ZADD", PLANNING, at, id) else call("ZREM", PLANNING, id) end
end
