-- Telling those who wait for a job that it has ended: its workflow, the jobs that depend on it, and its children.
-- Only such a job loads this module.
local flags = require("flags")
local job_rules = require("job_rules")
local messages = require("messages")
local redis_keys = require("redis_keys")
local statuses = require("statuses")

local announcements = {}

local MOST_REASON_BYTES = 4096

local function ending_of(job, kind, to, text)
  return { kind = kind, to = to, id = job.id, status = job.status, text = text, weight = messages.weigh(text) }
end

local function tell_children(job, kind, details)
  for _, field in ipairs(redis.call("HKEYS", redis_keys.waits(job.id))) do
    if string.find(field, "^children:") then
      messages.send({ kind = kind, to = redis.call("HGET", redis_keys.waits(job.id), field), details = details })
    end
  end
end

function announcements.cancel_children(job)
  tell_children(job, "cancel_workflow", { reason = "its parent " .. job.id .. " was cancelled", caused_by = job.id })
end

-- The job no longer waits for the children in this workflow, and will start others.
function announcements.abandon_children(job, workflow_id)
  local details = { reason = "its parent " .. job.id .. " was retried with their step cleared" }
  messages.send({ kind = "cancel_workflow", to = workflow_id, details = details })
  messages.send({ kind = "disown", to = workflow_id })
end

function announcements.resume_children(job) tell_children(job, "resume_workflow") end

-- `text` is the job's result, or the reason why it did not complete.
function announcements.announce_ending(job, text)
  local workflow_id = job_rules.of(job).workflow
  text = text or nil
  if job.status ~= statuses.COMPLETED and text and #text > MOST_REASON_BYTES then text = nil end
  if workflow_id then messages.send(ending_of(job, "member_ended", workflow_id, text)) end
  if not flags.has(job, flags.HAS_WAITS) then return end
  if redis.call("EXISTS", redis_keys.watchers(job.id)) == 1 then
    local message = ending_of(job, "tell_watchers", job.id, text)
    message.weight = math.min(messages.FULL_WEIGHT, redis.call("SCARD", redis_keys.watchers(job.id)))
      + (message.weight or 0)
    messages.send(message)
  end
  if job.status == statuses.CANCELLED then announcements.cancel_children(job) end
end

-- Tell one of the jobs that depend on a job how it ended. `job` needs only its id and status.
function announcements.tell_watcher(job, watcher_id, text)
  local message = ending_of(job, "dependency_ended", watcher_id, job.status == statuses.COMPLETED and text or nil)
  messages.send(message)
  return message.weight or 1
end

-- The job itself may have been deleted by now.
function announcements.tell_watchers(message)
  local key, weight = redis_keys.watchers(message.id), 0
  while weight < messages.FULL_WEIGHT do
    local watcher_id = redis.call("SPOP", key)
    if not watcher_id then return end
    weight = weight + announcements.tell_watcher(message, watcher_id, message.text)
  end
  messages.send(message)
end

function announcements.announce_deletion(job)
  announcements.cancel_children(job)
  tell_children(job, "disown")
  redis.call("UNLINK", redis_keys.waits(job.id))
end

return announcements
