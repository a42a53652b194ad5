#!lua flags=no-writes
-- Find the occurrences that are past their grace, whether or not anyone has noticed and returned them yet.
-- args: ids, of schedules.
-- Returns for each schedule a list of { job id, due time }.
-- include: history, obstacles
local found = {}
for i, schedule in ipairs(args.ids) do
  local late = {}
  for _, job in ipairs(load_jobs(call("SRANDMEMBER", key_of.returned(schedule), MOST_ROWS))) do
    if has_misfired(job) then late[#late + 1] = { job.id, job.due } end
  end
  for _, job in ipairs(recent_jobs(schedule)) do
    if job.status ~= RETURNED and is_unstarted(job) and has_misfired(job) then late[#late + 1] = { job.id, job.due } end
  end
  found[i] = late
end
return reply(found)
