#!lua flags=allow-oom
-- Retry or purge dead letters, for an operator.
-- args: tenant, ids, action ("retry" or "purge"), details.
-- Returns the ids that it acted on.
local changes = require("changes")
local deletion = require("deletion")
local events = require("events")
local idempotency = require("idempotency")
local job_log = require("job_log")
local job_rules = require("job_rules")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")

local args = shard.args

-- The job starts afresh, but keeps its id, its steps and its log.
local function retry(job)
  local digest = job_rules.of(job).idempotency
  if digest ~= "" then idempotency.keep(digest, job) end
  job.retries, job.lost = 0, 0
  job_log.record(job, "retried", args.details)
  wheel.add(job, shard.now)
end

local function purge(job)
  events.add(job, "purged", args.details)
  deletion.delete(job)
end

local act = args.action == "retry" and retry or purge
local done = {}
for _, job in ipairs(jobs.load_many(args.ids)) do
  if job and job.status == statuses.DEAD and queue_ids.tenant_of(job.queue_id) == args.tenant then
    done[#done + 1] = job.id
    act(job)
  end
end
return changes.commit(done)
