-- Acting on the messages that reach a shard.
local announcements = require("announcements")
local attempts = require("attempts")
local dependencies = require("dependencies")
local endings = require("endings")
local events = require("events")
local flags = require("flags")
local jobs = require("jobs")
local members = require("members")
local messages = require("messages")
local redis_keys = require("redis_keys")
local starters = require("starters")
local statuses = require("statuses")
local waits = require("waits")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

local inbox = {}

local weight_left = 3 * messages.FULL_WEIGHT

local function end_starter(job, news)
  if job.status ~= statuses.BLOCKED or not flags.has(job, flags.SUSPENDED) then return end
  if news.status == "completed" then
    events.add(job, "completed")
    redis.call("HSET", redis_keys.RESULTS, job.id, cjson.encode({ workflow_id = news.workflow }))
    endings.withdraw(job, statuses.COMPLETED)
  elseif attempts.close(job) then
    local has_failed = news.status == "failed"
    local reason = "its workflow " .. news.workflow .. (has_failed and " failed" or " was cancelled")
    endings.end_as(job, has_failed and statuses.DEAD or statuses.CANCELLED, { reason = reason })
  end
end

local function note_children_ended(job, message)
  if starters.is_one(job) then return end_starter(job, message.news) end
  waits.wake(job, message.news.wait)
end

local FOR_JOBS = {
  make = members.make,
  start = members.start,
  skip = members.skip,
  cancel = members.cancel,
  watch = dependencies.add_watcher,
  dependency_ended = dependencies.note_ending,
  children_ended = note_children_ended,
}
local FOR_WORKFLOWS = {
  sweep = workflow_runs.sweep,
  review = workflow_runs.review,
  member_ended = workflow_runs.note_ending,
  cancel_workflow = workflow_runs.cancel,
  resume_workflow = workflow_runs.resume,
  drop_results = workflow_runs.drop_results,
  disown = workflow_runs.disown,
  check_member = workflow_runs.check_member,
}
-- Any other message is dropped if its job or workflow is not there.
local EVEN_IF_ABSENT = { make = true, watch = true, check_member = true }

local function load_job(id)
  local job = jobs.load(id)
  return job and job.status ~= statuses.ABSENT and job
end

local function act_on(message)
  local kind = message.kind
  weight_left = weight_left - (message.weight or 1)
  if kind == "tell_watchers" then return announcements.tell_watchers(message) end
  local subject = (FOR_JOBS[kind] and load_job or workflows.load)(message.to)
  if subject or EVEN_IF_ABSENT[kind] then (FOR_JOBS[kind] or FOR_WORKFLOWS[kind])(subject, message) end
end

function inbox.act_on_batch(packed)
  for _, message in ipairs(cmsgpack.unpack(packed)) do
    act_on(message)
  end
end

-- Act at once on what this script has sent to its own shard, unless earlier messages are waiting there.
function inbox.act_on_own(own_shard)
  if not messages.are_any_for(own_shard) or redis.call("XLEN", redis_keys.messages(own_shard)) > 0 then return end
  while weight_left > 0 do
    local message = messages.take(own_shard)
    if not message then return end
    act_on(message)
  end
end

return inbox
