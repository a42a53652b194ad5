#!lua flags=allow-oom
-- Give jobs a priority, unless they are running or have ended.
-- args: tenant, ids, priority, details.
-- Returns for each job its earlier priority, "missing", or the stored status that forbids it.
local changes = require("changes")
local events = require("events")
local job_rules = require("job_rules")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local reordering = require("reordering")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

local function set_priority(job)
  if not job or queue_ids.tenant_of(job.queue_id) ~= args.tenant then return "missing" end
  if job.status == statuses.PROCESSING or statuses.has_ended(job.status) then return job.status end
  local earlier = job_rules.of(job).priority
  if earlier ~= args.priority then
    reordering.set_priority(job, args.priority)
    events.add(job, "priority_changed", args.details)
  end
  return earlier
end

local answers = {}
for i, job in ipairs(jobs.load_many(args.ids)) do
  answers[i] = set_priority(job)
end
return changes.commit(answers)
