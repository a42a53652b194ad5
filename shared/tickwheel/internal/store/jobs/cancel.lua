#!lua flags=allow-oom
-- Cancel a job that is not running, or with `force` one that is running too.
-- args: tenant, id, force, details; free_idempotency_key, which also serves for a job that is cancelled already.
-- Returns "cancelled" (also for a repeat), "stopping" or "missing"; "held" if it did cancel, but may not free the key;
-- or else the stored status that forbids it.
local changes = require("changes")
local endings = require("endings")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

local job = jobs.load(args.id)
if not job or queue_ids.tenant_of(job.queue_id) ~= args.tenant then return shard.reply("missing") end
local is_running = job.status == statuses.PROCESSING
if job.status ~= statuses.CANCELLED then
  if statuses.has_ended(job.status) or (is_running and not args.force) then return shard.reply(job.status) end
  endings.cancel(job, args.details)
end
if args.free_idempotency_key and not endings.free_idempotency_key(job, args.details.actor) then
  return changes.commit("held")
end
return changes.commit(is_running and "stopping" or "cancelled")
