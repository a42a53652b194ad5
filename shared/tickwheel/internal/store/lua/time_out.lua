#!lua flags=allow-oom
-- Decide that an attempt has failed, however it goes on to end. It keeps its lease and key, since it may still run.
-- args: id, lease, outcome (a failure, as finish.lua takes it).
-- include: changes
local job = load_job(args.id)
if holds_lease(job, args.lease) and not has(job, TIMED_OUT) then
  call("HSET", TIMEOUTS, job.id, cmsgpack.pack(args.outcome))
  set(job, TIMED_OUT)
  save(job)
end
return commit(true)
