#!lua flags=allow-oom
-- Create, edit, pause or resume schedules, each only if it still has the version that the caller read.
-- args: id_tail; schedules, each with id, version (0 to create), epoch, spec, lane, owner, name, jitter, paused, event,
-- mark?, look_at (when a planner is first needed, if ever), and unless no run is affected, restart:
--   pauses, changes_work, keeps_times   what kind of change it is
--   lacking                             nominal times of the old version that the new one does not have
--   times, about, earlier               those of them that no planner has got to
--   make, lane, type, rules             the others that no planner has got to, each as { nominal time, body }
-- Returns for each { "ok", "stale", "gone" or "replay"; the runs that it dropped, each as { nominal time, job id? } }.
-- include: voiding, occurrences, marks

local function unlist(id, plan)
  call("ZREM", schedule_index(plan), id)
  if plan.owner ~= "" then call("ZREM", key_of.owned(tenant_of(plan.lane), plan.owner), id) end
end

-- The cursor has jumped from where a planner had `reached`, so each time between gets its job or its record now.
local function settle_unmade(put, plan, reached, dropped)
  local change, missed = put.restart, {}
  for _, run in ipairs(change.make) do
    local at = run[1]
    if at > reached and at <= plan.cursor then
      make_occurrence(put.id, plan, change, at, at + plan.jitter, OCCURRENCE + MAY_MISFIRE, run[2])
    end
  end
  for _, at in ipairs(change.times) do
    if at > reached and at <= plan.cursor and not has_occurrence(put.id, at) then
      missed[#missed + 1], dropped[#dropped + 1] = at, { at, false }
    end
  end
  local earlier = change.earlier
  record_missed(put.id, missed, change.about, earlier and earlier.scheduled_at > reached and earlier)
end

-- A run that the new jitter makes overdue starts now: it is not late, and must not fall behind later runs.
local function shorten_jitter(put)
  for _, job in ipairs(recent_jobs(put.id)) do
    local due = math.max(now, job.first_due + put.jitter)
    if is_unstarted(job) and job.status == SCHEDULED and due < job.due then put_in_wheel(job, due) end
  end
end

local function restart(put, plan)
  local change, lacking = put.restart, {}
  for _, at in ipairs(change.lacking) do lacking[at] = true end
  local function is_dropped(job)
    return change.pauses or (has(job, OCCURRENCE) and lacking[job.first_due] and (change.changes_work or job.due > now))
  end

  -- Every nominal time up to here was due under the old version, or would be in the past under the new one.
  local cursor = math.max(plan.floor, now - math.min(plan.jitter, put.jitter))
  plan.floor = cursor
  -- Where both versions have the same times, a planner that is behind goes on from where it is.
  if change.keeps_times then cursor = math.min(cursor, plan.cursor) end
  if put.epoch ~= plan.epoch then check_epochs() end

  local reason = "its schedule was " .. (put.paused and "paused" or "edited") .. " before it started"
  local reached = plan.cursor
  plan.cursor, plan.epoch = cursor, put.epoch
  local dropped = void_jobs(put.id, plan, is_dropped, { reason = reason })
  settle_unmade(put, plan, reached, dropped)
  if put.jitter < plan.jitter then shorten_jitter(put) end
  look_again(put.id, call("EXISTS", key_of.returned(put.id)) == 1 and 0 or put.look_at)
  return dropped
end

local function put_schedule(put)
  if is_replay(put.mark) then return "replay" end
  local plan, dropped = load_plan(put.id), {}
  if (plan and plan.version or 0) ~= put.version then return "stale" end
  if plan then
    unlist(put.id, plan)
    if put.restart then dropped = restart(put, plan) end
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
  return "ok", dropped
end

local _, soonest = head(PLANNING)
local verdicts = {}
for i, put in ipairs(args.schedules) do
  local verdict, dropped = put_schedule(put)
  verdicts[i] = { verdict, dropped or {} }
end
if select(2, head(PLANNING)) ~= soonest then wake("plan") end
return commit_new_jobs(verdicts)
