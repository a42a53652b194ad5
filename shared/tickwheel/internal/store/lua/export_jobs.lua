#!lua flags=no-writes
-- Read the unfinished jobs and dead letters among some ids, but for those that export_schedules.lua reads.
-- args: ids.
-- Returns { how many ids it got through, jobs }.
-- include: export
local found = {}
for i, job in ipairs(load_jobs(args.ids)) do
  if has_read_enough() then return reply({ i - 1, found }) end
  if is_backed_up(job) then
    local schedule = rules_of(job).schedule
    if schedule == "" or not call("ZSCORE", key_of.history(schedule), job.id) then found[#found + 1] = export_job(job) end
  end
end
return reply({ #args.ids, found })
