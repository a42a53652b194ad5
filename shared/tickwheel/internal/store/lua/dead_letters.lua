#!lua flags=allow-oom
-- Retry or purge dead letters, for an operator.
-- args: tenant, ids, action ("retry" or "purge"), details.
-- Returns the ids that it acted on.
-- include: wheel, history

-- The job starts afresh, but keeps its id, its steps and its record of attempts.
local function retry(job)
  local marker = rules_of(job).marker
  if marker ~= "" then
    local key = key_of.idempotency(marker)
    call("SET", key, cmsgpack.pack({ id = job.id, lane = job.lane, type = job.type, keep_until = 0 }), "NX")
    if cmsgpack.unpack(call("GET", key)).id == job.id then call("PERSIST", key) end
  end
  job.retries, job.lost = 0, 0
  record(job, "retried", args.details)
  put_in_wheel(job, now)
end

local done = {}
for _, job in ipairs(load_jobs(args.ids)) do
  if job and job.status == DEAD and tenant_of(job.lane) == args.tenant then
    done[#done + 1] = job.id
    if args.action == "retry" then
      retry(job)
    else
      emit(job, "purged", args.details)
      forget(job)
    end
  end
end
return commit(done)
