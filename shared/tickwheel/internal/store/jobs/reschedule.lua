#!lua flags=allow-oom
-- Give a job another time for its next attempt, unless it is running or has ended.
-- args: tenant, id, at, details.
-- Returns "moved", "missing", "suspended", or "expires" if it would expire first; or else the stored status that
-- forbids it.
local changes = require("changes")
local creation = require("creation")
local flags = require("flags")
local job_log = require("job_log")
local job_rules = require("job_rules")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local reordering = require("reordering")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

local job = jobs.load(args.id)
if not job or queue_ids.tenant_of(job.queue_id) ~= args.tenant then return shard.reply("missing") end
if job.status == statuses.PROCESSING or statuses.has_ended(job.status) then return shard.reply(job.status) end
if flags.has(job, flags.SUSPENDED) then return shard.reply("suspended") end
local rules, due = job_rules.of(job), math.max(args.at, shard.now)
if job.attempt == 0 and rules.expires > 0 and due > rules.expires then return shard.reply("expires") end
-- A job that is due already keeps its place. So does one that waits only for its key's rate, or "now" would put it last.
local stays_in_line = due == shard.now and flags.has(job, flags.IN_RATE_LINE)
if stays_in_line or due == math.max(job.due, shard.now) then return shard.reply("moved") end

-- A schedule's run keeps its nominal time, by which its history and its idempotency key know it.
if job.attempt == 0 and rules.schedule == "" then
  job.first_due = due
  creation.watch_deadlines(job)
end
flags.clear(job, flags.MAY_MISFIRE)
reordering.move_to(job, due)
args.details.next_attempt_at = due
job_log.record(job, "rescheduled", args.details)
return changes.commit("moved")
