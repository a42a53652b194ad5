#!lua flags=allow-oom
-- Read the result of a job's step, or with `result` record it, for the attempt that holds the lease.
-- args: id, lease, name, result?
-- Returns false if the lease is lost; else { the recorded result, or false }.
-- include: changes
local job = load_job(args.id)
if not holds_lease(job, args.lease) then return reply(false) end
if args.result then
  call("HSETNX", key_of.steps(job.id), args.name, args.result)
  set(job, HAS_EXTRAS)
  save(job)
end
return commit({ call("HGET", key_of.steps(job.id), args.name) })
