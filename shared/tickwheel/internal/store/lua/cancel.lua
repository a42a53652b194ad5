#!lua flags=allow-oom
-- Cancel a job that has not started, or with `force` one that is running too.
-- args: tenant, id, force, details.
-- Returns "cancelled" (also for a repeat), "stopping", "missing", or else the status code that forbids it.
-- include: endings
local job = load_job(args.id)
if not job or tenant_of(job.lane) ~= args.tenant then return reply("missing") end
if job.status == CANCELLED then return reply("cancelled") end
if ENDED[job.status] or (job.status == PROCESSING and not args.force) then return reply(job.status) end
cancel(job, args.details)
return commit(job.status == PROCESSING and "stopping" or "cancelled")
