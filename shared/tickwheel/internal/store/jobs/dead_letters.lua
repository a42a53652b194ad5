#!lua flags=allow-oom
-- Retry or purge dead letters, for an operator.
-- args: tenant, ids, action ("retry" or "purge"); details, which for a retry may have cleared_steps.
-- Returns the ids that it acted on.
local changes = require("changes")
local dead_letters = require("dead_letters")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

local act = args.action == "retry" and dead_letters.retry or dead_letters.purge
local done = {}
for _, job in ipairs(jobs.load_many(args.ids)) do
  if job and job.status == statuses.DEAD and queue_ids.tenant_of(job.queue_id) == args.tenant then
    done[#done + 1] = job.id
    act(job, args.details)
  end
end
return changes.commit(done)
