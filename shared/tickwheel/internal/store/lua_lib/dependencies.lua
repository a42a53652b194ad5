-- A job's own dependencies, as `parent_job_id` gives it one. Those within a workflow are kept by the workflow.
-- They are stored among the job's waits as { mode, ids, statuses }, with copies of their results beside.
local announcements = require("announcements")
local changes = require("changes")
local dependency_modes = require("dependency_modes")
local endings = require("endings")
local flags = require("flags")
local holds = require("holds")
local job_rules = require("job_rules")
local messages = require("messages")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local statuses = require("statuses")

local dependencies = {}

local OPEN = "?"

function dependencies.read(job)
  local packed = flags.has(job, flags.HAS_WAITS) and redis.call("HGET", redis_keys.waits(job.id), "dependencies")
  return packed and cmsgpack.unpack(packed) or { mode = "all", ids = {}, statuses = {} }
end

local function store_and_judge(job, own)
  redis.call("HSET", redis_keys.waits(job.id), "dependencies", cmsgpack.pack(own))
  local verdict, i = dependency_modes.judge(own.mode, #own.ids, function(n) return own.statuses[n] end, true)
  if verdict == "start" then
    holds.lift(job, flags.HAS_DEPENDENCIES)
  elseif verdict == "skip" then
    endings.end_as(job, statuses.SKIPPED, dependency_modes.blame(own.mode, own.ids[i], own.ids[i], own.statuses[i]))
  end
end

-- Ask each dependency that has not completed to say how it ends. The job must be held for them.
function dependencies.watch(job, own)
  for i, id in ipairs(own.ids) do
    if own.statuses[i] ~= statuses.COMPLETED then
      own.statuses[i] = OPEN
      messages.send({ kind = "watch", to = id, watcher = job.id, tenant = queue_ids.tenant_of(job.queue_id) })
    end
  end
  flags.set(job, flags.HAS_WAITS)
  changes.save(job)
  store_and_judge(job, own)
end

-- Ask again for whatever a job waits to hear from other jobs, since their messages may have been lost.
function dependencies.ask_again(job)
  if flags.has(job, flags.HAS_DEPENDENCIES) then dependencies.watch(job, dependencies.read(job)) end
  if flags.has(job, flags.HELD_BY_WORKFLOW) then
    messages.send({ kind = "check_member", to = job_rules.of(job).workflow, id = job.id })
  end
end

-- `job` is the dependency, or false.
function dependencies.add_watcher(job, message)
  if not job or queue_ids.tenant_of(job.queue_id) ~= message.tenant then
    announcements.tell_watcher({ id = message.to, status = statuses.ABSENT }, message.watcher)
  elseif statuses.has_ended(job.status) then
    announcements.tell_watcher(job, message.watcher, redis.call("HGET", redis_keys.RESULTS, job.id))
  else
    redis.call("SADD", redis_keys.watchers(job.id), message.watcher)
    flags.set(job, flags.HAS_WAITS)
    changes.save(job)
  end
end

function dependencies.note_ending(job, message)
  if job.status ~= statuses.BLOCKED or not flags.has(job, flags.HAS_DEPENDENCIES) then return end
  local own = dependencies.read(job)
  for i, id in ipairs(own.ids) do
    if id == message.id then own.statuses[i] = message.status end
  end
  if message.text then redis.call("HSET", redis_keys.waits(job.id), "result:" .. message.id, message.text) end
  store_and_judge(job, own)
end

return dependencies
