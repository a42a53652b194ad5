#!lua
-- Make jobs of a schedule for an operator: one trigger, or the times of a backfill.
-- args: id, version, lane, type, rules, keep, event, id_tail; runs, each { nominal time, body };
--       backfill, force; request?, keep_request_ms; count_only, to change nothing.
-- Returns "stale"; or "trimmed" if a backfill reaches times that have left the history;
-- or for each run { nominal time, its job's id or false if it was left out };
-- or with count_only, unless the request is a repeat, how many jobs it would make.
-- include: creation, overlap, history, plan
local earlier = args.request and call("GET", key_of.request(args.request))
if earlier then return reply(cmsgpack.unpack(earlier)) end

local plan, history = load_plan(args.id), key_of.history(args.id)
if not plan or plan.version ~= args.version then return reply("stale") end
local is_careful = args.backfill and not args.force
if is_careful and args.runs[1] and args.runs[1][1] <= plan.trimmed then return reply("trimmed") end

local function is_done_or_under_way(at)
  -- A time that the planner has yet to reach is about to get its own job.
  if at > plan.cursor and not plan.paused then return true end
  for _, row in ipairs(call("ZRANGE", history, at, at, "BYSCORE")) do
    local status = is_job_row(row) and load_job(row).status or cmsgpack.unpack(row)[2]
    if status == COMPLETED or (status ~= "missed" and not ENDED[status]) then return true end
  end
end

if args.count_only then
  local count = 0
  for _, run in ipairs(args.runs) do
    if not (is_careful and is_done_or_under_way(run[1])) then count = count + 1 end
  end
  return reply(count)
end

local stem, made = new_id_stem(), {}
for place, run in ipairs(args.runs) do
  local at = run[1]
  if is_careful and is_done_or_under_way(at) then
    made[place] = { at, false }
  else
    local id = string.format("%s%04x", stem, place)
    local job = create_job(id, args.lane, args.type, args.rules, run[2], at, now, args.backfill and CATCH_UP or 0)
    call("ZADD", history, at, id)
    plan.made = plan.made + 1
    -- A trigger meets its key at once, so that the operator learns what became of it.
    if not args.backfill then fall_due(job) end
    made[place] = { at, id }
  end
end
trim_history(args.id, plan, args.keep)
store_plan(args.id, plan)
emit(false, args.event[1], args.event[2])
if args.request then call("SET", key_of.request(args.request), cmsgpack.pack(made), "PX", args.keep_request_ms) end
return commit_new_jobs(made)
