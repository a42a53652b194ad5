#!lua
-- Write part of a backup, while no service runs. Whatever is already here is left as it is.
-- args: schedules, jobs and markers, as backup/conversions.py makes them.
-- Returns { schedules, unfinished jobs, dead letters }: how many it wrote.
-- include: creation, overlap, history, plan
local schedules, unfinished, dead = 0, 0, 0

local function restore_schedule(saved)
  local id, plan = saved.id, saved.plan
  if call("HSETNX", SPECS, id, saved.spec) == 0 then return end
  store_plan(id, plan)
  call("ZADD", schedule_index(plan), plan.created, id)
  if plan.owner ~= "" then call("ZADD", key_of.owned(tenant_of(plan.lane), plan.owner), 0, id) end
  local rows = {}
  for i, run in ipairs(saved.history) do rows[i * 2 - 1], rows[i * 2] = run[1], outcome_row(unpack(run, 2)) end
  call_with("ZADD", key_of.history(id), rows)
  look_again(id, not plan.paused and now)
  schedules = schedules + 1
end

-- A backup of a running cluster can show one holder too many, who then waits its turn.
local function restore_turn(job, turn)
  local key = key_for(job)
  if turn == "holds" and not is_full(key, rules_of(job).limit) then
    hold(let_go(job), job)
  else
    join_line(job, turn == "next" and FRONT or job.due)
  end
end

-- As a release by a draining executor would.
local function interrupt(job)
  if end_attempt(job, "released", { reason = "it was running when the backup was made" }) then return end
  if rules_of(job).max_lost > 0 then return end
  end_job(job, DEAD, { reason = "it was running when the backup was made, and max_lost_leases 0 forbids a rerun" })
end

-- Every unfinished job goes back in the wheel, so the dispatcher judges and sends it as it would any other.
local function restore_job(saved)
  local id, rules = saved.id, rules_of(saved)
  local plan = rules.schedule ~= "" and load_plan(rules.schedule)
  -- An occurrence beyond the cursor was made after its schedule was read, and will be made again.
  if load_job(id) or (plan and has(saved, OCCURRENCE) and saved.first_due > plan.cursor) then return end
  local job = create_job(id, saved.lane, saved.type, saved.rules, saved.body, saved.first_due, saved.due, saved.flags)
  job.dispatch, job.attempt, job.retries, job.lost = saved.dispatch, saved.attempt, saved.retries, saved.lost
  job.started, job.worker = saved.started, saved.worker
  if rules.schedule ~= "" then note_voiding(created_at(id)) end
  call_with("RPUSH", key_of.log(id), saved.log)
  call_with("HSET", key_of.steps(id), saved.steps)
  if #saved.log + #saved.steps > 0 then set(job, HAS_EXTRAS) end
  if job.attempt > 0 and rules.expires > 0 then call("ZREM", EXPIRING, id) end
  if rules.sla >= 0 and not saved.sla_open then call("ZREM", DEADLINES, id) end
  if plan and job.first_due > plan.trimmed then call("ZADD", key_of.history(rules.schedule), job.first_due, id) end
  if saved.keep_until then
    local marker = { id = id, lane = job.lane, type = job.type, keep_until = saved.keep_until }
    call("SET", key_of.idempotency(rules.marker), cmsgpack.pack(marker))
  end

  if saved.turn then restore_turn(job, saved.turn) end
  if saved.running then interrupt(job) end
  if saved.ended then
    withdraw(job, DEAD)
    move(job, DEAD, saved.ended)
  end
  if job.status == DEAD then dead = dead + 1 elseif not ENDED[job.status] then unfinished = unfinished + 1 end
end

for _, saved in ipairs(args.schedules) do restore_schedule(saved) end
for _, saved in ipairs(args.jobs) do restore_job(saved) end
for _, saved in ipairs(args.markers) do
  local left = saved.marker.keep_until - now
  if left > 0 then call("SET", key_of.idempotency(saved.digest), cmsgpack.pack(saved.marker), "NX", "PX", left) end
end
return commit_new_jobs({ schedules, unfinished, dead })
