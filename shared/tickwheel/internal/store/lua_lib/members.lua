-- What a member's job does when its workflow tells it to.
local announcements = require("announcements")
local bodies = require("bodies")
local creation = require("creation")
local dead_letters = require("dead_letters")
local dependencies = require("dependencies")
local endings = require("endings")
local flags = require("flags")
local holds = require("holds")
local job_log = require("job_log")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local members = {}

local function create(message)
  local queue_id, job_type, at, rules, body = unpack(cmsgpack.unpack(message.job))
  local work = { queue_id = queue_id, type = job_type, rules = job_rules.with_workflow(rules, message.workflow) }
  local hold = message.is_free and 0 or flags.HELD_BY_WORKFLOW
  body = bodies.with_field(body, "workflow_id", message.workflow)
  creation.create(message.to, work, body, at > 0 and at or shard.now, math.max(at, shard.now), hold)
end

local function revive(job, message)
  flags.clear(job, flags.STOP + flags.SUSPENDED + flags.HELD_BY_WORKFLOW)
  if not message.is_free then flags.set(job, flags.HELD_BY_WORKFLOW) end
  if flags.has(job, flags.HAS_WAITS) then announcements.resume_children(job) end
  dead_letters.retry(job, { reason = "its workflow was retried" }, job.attempt == 0 and job.due)
  if job.attempt == 0 then creation.watch_deadlines(job) end
  if flags.has(job, flags.HAS_DEPENDENCIES) then dependencies.watch(job, dependencies.read(job)) end
end

-- `job` is false unless the workflow was retried or restored.
function members.make(job, message)
  if not job then
    create(message)
  elseif job.status == statuses.COMPLETED then
    announcements.announce_ending(job, redis.call("HGET", redis_keys.RESULTS, job.id))
  elseif statuses.has_ended(job.status) and math.abs(job.at) > (message.endings_stand_after or math.huge) then
    announcements.announce_ending(job, job_log.last_details(job).reason)
  elseif statuses.has_ended(job.status) then
    revive(job, message)
  elseif message.is_free then
    members.start(job)
  end
end

function members.start(job) holds.lift(job, flags.HELD_BY_WORKFLOW) end

function members.skip(job, message)
  if job.status == statuses.BLOCKED then endings.end_as(job, statuses.SKIPPED, message.details) end
end

function members.cancel(job, message)
  if not statuses.has_ended(job.status) then endings.cancel(job, message.details) end
end

return members
