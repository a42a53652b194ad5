#!lua flags=no-writes
-- args: ids; entries, how many of the newest entries of each log to read; brief, to leave out bodies and results.
-- Returns for each job { state, body, result, log entries, its lane's gate }, or false.
-- include: state
local found = {}
for i, job in ipairs(load_jobs(args.ids)) do
  found[i] = job and {
    encode(job),
    not args.brief and call("HGET", BODIES, job.id),
    not args.brief and call("HGET", RESULTS, job.id),
    has(job, HAS_EXTRAS) and call("LRANGE", key_of.log(job.id), -args.entries, -1) or {},
    call("HGET", GATES, job.lane),
  }
end
return reply(found)
