#!lua flags=no-writes
-- Read schedules together with the jobs in their histories, so that no planner or edit comes between cursor and jobs.
-- args: ids.
-- Returns { how many ids it got through, schedules }. Each is { { id, plan, spec }, outcomes, jobs }, and an outcome
-- is { nominal time, row }.
-- include: export, history
local function outcome_of(job)
  local reason = job.status ~= COMPLETED and last_details(job).reason or ""
  return outcome_row(job.id, has(job, MISSED) and "missed" or job.status, reason, job.started, math.abs(job.at))
end

local function export_schedule(id, plan)
  local rows, outcomes, jobs = call("ZRANGE", key_of.history(id), 0, -1, "WITHSCORES"), {}, {}
  for i = 1, #rows, 2 do
    local job = is_job_row(rows[i]) and load_job(rows[i])
    if is_backed_up(job) then
      jobs[#jobs + 1] = export_job(job)
    else
      outcomes[#outcomes + 1] = weigh({ rows[i + 1], job and outcome_of(job) or rows[i] })
    end
  end
  return { weigh({ id, plan, call("HGET", SPECS, id) or "" }), outcomes, jobs }
end

local found = {}
for i, id in ipairs(args.ids) do
  if has_read_enough() then return reply({ i - 1, found }) end
  local plan = call("HGET", PLANS, id)
  if plan then found[#found + 1] = export_schedule(id, plan) end
end
return reply({ #args.ids, found })
