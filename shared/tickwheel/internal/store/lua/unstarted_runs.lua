#!lua flags=no-writes
-- Find schedules' jobs that have not started.
-- args: either ids, of schedules, for those in their histories or returned to them;
--       or lane, index and cursor, for one step through an index, which also has those too old for a history.
-- Returns { the next cursor, jobs }, each job as { id, state }.
-- include: history
local found = {}

local function note(jobs)
  for _, job in ipairs(jobs) do
    if job and is_unstarted(job) and rules_of(job).schedule ~= "" then found[#found + 1] = { job.id, encode(job) } end
  end
end

if args.ids then
  for _, schedule in ipairs(args.ids) do
    note(recent_jobs(schedule))
    note(load_jobs(call("SRANDMEMBER", key_of.returned(schedule), MOST_ROWS)))
  end
  return reply({ "0", found })
end

local step, ids = call("ZSCAN", key_of.index(args.index, args.lane), args.cursor, "COUNT", 1000), {}
for i = 1, #step[2], 2 do ids[#ids + 1] = step[2][i] end
note(load_jobs(ids))
return reply({ step[1], found })
