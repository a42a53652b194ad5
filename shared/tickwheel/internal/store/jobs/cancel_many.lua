#!lua flags=allow-oom
-- Cancel those of some jobs that are neither running nor ended.
-- args: tenant, ids, details, free_idempotency_key.
-- Returns how many it cancelled.
local changes = require("changes")
local endings = require("endings")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

local count = 0
for _, job in ipairs(jobs.load_many(args.ids)) do
  local is_waiting = job and job.status ~= statuses.PROCESSING and not statuses.has_ended(job.status)
  if is_waiting and queue_ids.tenant_of(job.queue_id) == args.tenant then
    endings.cancel(job, args.details)
    if args.free_idempotency_key then endings.free_idempotency_key(job, args.details.actor) end
    count = count + 1
  end
end
return changes.commit(count)
