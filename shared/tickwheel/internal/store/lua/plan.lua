#!lua flags=allow-oom
-- Carry out a planner's decisions, each only if the schedule's plan is still the one that the planner read.
-- So whatever dies, freezes or repeats, each due time gets one job or one record of being missed.
-- args: id_tail; decisions, each with id, plan (as read), look_at?, and either damage or:
--   cursor, keep (rows of history), lane, type, rules, body
--   make     flat: nominal time, due time, flags, and a body of its own or false
--   verdict  { judged, run, miss, times, about, earlier }: late jobs to run or to miss, and times that get no job
-- Returns how many decisions it carried out.
-- include: occurrences, endings, plan

local function is_awaiting_verdict(job)
  return job and is_unstarted(job) and has(job, MAY_MISFIRE)
end

local function catch_up(job)
  clear(job, MAY_MISFIRE)
  set(job, CATCH_UP)
  save(job)
  if job.status == RETURNED then call("SREM", key_of.returned(rules_of(job).schedule), job.id) end
  if job.status == RETURNED or job.status == SCHEDULED then put_in_wheel(job, job.due) end
end

local function apply_verdict(id, plan, verdict)
  plan.judged = math.max(plan.judged, verdict.judged)
  for _, job in ipairs(load_jobs(verdict.miss)) do
    if is_awaiting_verdict(job) then miss(job, { reason = verdict.about.reason }) end
  end
  for _, job in ipairs(load_jobs(verdict.run)) do
    if is_awaiting_verdict(job) then catch_up(job) end
  end
  record_missed(id, verdict.times, verdict.about, verdict.earlier)
end

local function make_occurrences(decision, plan)
  local make = decision.make
  for i = 1, #make, 4 do
    make_occurrence(decision.id, plan, decision, make[i], make[i + 1], make[i + 2], make[i + 3] or decision.body)
  end
end

local function carry_out(decision)
  local id = decision.id
  if call("HGET", PLANS, id) ~= decision.plan then return false end
  if decision.damage then
    if decision.plan then call("HSET", DAMAGED, id, decision.damage) end
    -- No verdict can come, and until one did these would keep their keys from other jobs.
    for _, job in ipairs(load_jobs(call("SRANDMEMBER", key_of.returned(id), MOST_ROWS))) do
      miss(job, { reason = "it was found late, and its schedule is damaged" })
    end
    look_again(id, decision.plan and decision.look_at)
    return true
  end
  local plan = decode_plan(decision.plan)
  if decision.verdict then apply_verdict(id, plan, decision.verdict) end
  make_occurrences(decision, plan)
  plan.cursor = decision.cursor
  trim_history(id, plan, decision.keep)
  store_plan(id, plan)
  call("HDEL", DAMAGED, id)
  look_again(id, call("EXISTS", key_of.returned(id)) == 1 and 0 or decision.look_at)
  return true
end

local done = 0
for _, decision in ipairs(args.decisions) do
  if carry_out(decision) then done = done + 1 end
end
return commit_new_jobs(done)
