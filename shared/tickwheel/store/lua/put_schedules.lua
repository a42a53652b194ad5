#!lua flags=allow-oom
-- Create, edit, pause or resume schedules, each only if it still has the version that the caller read.
-- args: schedules, each with id, version (0 to create), spec, lane, owner, name, jitter, paused, event, mark?, and
--   restart  take back the occurrences that are not due yet, and plan on from now
--   void     take back the due ones too
--   look_at  when a planner is first needed, if ever
--   unmade   { times, about, earlier }: due times of the old version that no planner has got to
-- Returns for each "ok", "stale", "gone" or "replay".
-- include: voiding, marks

local function unlist(id, plan)
  call("ZREM", schedule_index(plan), id)
  if plan.owner ~= "" then call("ZREM", key_of.owned(tenant_of(plan.lane), plan.owner), id) end
end

local function restart(put, plan)
  -- Every nominal time up to here was due under the old version, or would be in the past under the new one.
  local cursor = math.max(plan.floor, now - math.min(plan.jitter, put.jitter))
  if put.unmade then
    local times = {}
    for _, at in ipairs(put.unmade.times) do times[#times + 1] = at > plan.cursor and at <= cursor and at or nil end
    local earlier = put.unmade.earlier
    record_missed(put.id, times, put.unmade.about, earlier and earlier.scheduled_at > plan.cursor and earlier)
  end
  plan.cursor, plan.floor = cursor, cursor
  if put.void then plan.epoch = plan.epoch + 1 end
  local verb = put.paused and "paused" or "edited"
  void_jobs(put.id, plan, put.void, { reason = "its schedule was " .. verb .. " before it started" })
  look_again(put.id, call("EXISTS", key_of.returned(put.id)) == 1 and 0 or put.look_at)
end

local function put_schedule(put)
  if is_replay(put.mark) then return "replay" end
  local plan = load_plan(put.id)
  if (plan and plan.version or 0) ~= put.version then return "stale" end
  if plan then
    unlist(put.id, plan)
    if put.restart then restart(put, plan) end
  elseif call("EXISTS", key_of.tombstone(put.id)) == 1 then
    return "gone"
  else
    plan = { epoch = 0, version = 0, cursor = now, floor = now, judged = 0, trimmed = 0, made = 0, created = now }
    look_again(put.id, put.look_at)
  end
  plan.version, plan.updated, plan.paused, plan.jitter = plan.version + 1, now, put.paused, put.jitter
  plan.lane, plan.owner, plan.name = put.lane, put.owner, put.name
  store_plan(put.id, plan)
  call("HSET", SPECS, put.id, put.spec)
  call("HDEL", DAMAGED, put.id)
  call("ZADD", schedule_index(plan), plan.created, put.id)
  if plan.owner ~= "" then call("ZADD", key_of.owned(tenant_of(plan.lane), plan.owner), 0, put.id) end
  emit(false, put.event[1], put.event[2])
  advance_mark(put.mark)
  return "ok"
end

local _, soonest = head(PLANNING)
local verdicts = {}
for i, put in ipairs(args.schedules) do verdicts[i] = put_schedule(put) end
if select(2, head(PLANNING)) ~= soonest then wake("plan") end
return commit(verdicts)
