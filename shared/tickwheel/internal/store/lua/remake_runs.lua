#!lua flags=allow-oom
-- Give unstarted jobs their schedule's new work. Each keeps its id, its times, and its key or its place in line.
-- args: id, epoch, lane, type; runs, each { job id, rules, body }.
-- Returns "remade", or "stale" if the schedule has left that epoch.
-- include: creation, obstacles, plan
local plan = load_plan(args.id)
if not plan or plan.epoch ~= args.epoch then return reply("stale") end

local function remake(job, rules, body)
  if job.status == PARKED then unshelve(job) end
  -- It leaves the index of its old lane here, and joins that of its new one at the commit.
  move(job, job.status, job.at)
  job.lane, job.type, job.rules = args.lane, args.type, rules
  if #body > LARGE_BYTES then set(job, LARGE) else clear(job, LARGE) end
  call("HSET", BODIES, job.id, body)
  if job.status == PENDING then
    -- This voids the record in Kafka, which has the old body.
    job.dispatch = job.dispatch + 1
  elseif job.status == PARKED then
    make_pending(job)
  elseif job.status == RETURNED and not has_misfired(job) then
    call("SREM", key_of.returned(args.id), job.id)
    put_in_wheel(job, job.due)
  end
end

for _, run in ipairs(args.runs) do
  local job = load_job(run[1])
  if job and is_unstarted(job) and job.rules ~= run[2] then remake(job, run[2], run[3]) end
end
call("SADD", LANES, args.lane)
return commit("remade")
