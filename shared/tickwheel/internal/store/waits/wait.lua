#!lua flags=allow-oom
-- Begin waits, or see whether they are over. The end of a sleep or of the wait for a signal is recorded as a step.
-- args: most_waits, most_bytes; and waits, each with id, lease, kind and name, and as fit `ms` from now or the time `at`.
-- Returns for each { the step's result }, or "waiting", "lost", "too_many_waits" or "full". For children it may be
-- "unstarted", or { false, their workflow's id } once they have ended. It stops after about a megabyte.
local bodies = require("bodies")
local changes = require("changes")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local steps = require("steps")
local waits = require("waits")
local workflows = require("workflows")

local args = shard.args

-- A dead letter that moved to Kafka and back has lost the children that it had yet to collect.
local function look_at_children(workflow_id)
  local children = workflow_id and workflows.load(workflow_id)
  if not (children and children.parent) then return "unstarted" end
  return children.status == workflows.RUNNING and "waiting" or { false, workflow_id }
end

local function look(wait)
  local job, key, field = jobs.load(wait.id), redis_keys.waits(wait.id), wait.kind .. ":" .. wait.name
  if not jobs.holds_lease(job, wait.lease) then return "lost" end
  local recorded = redis.call("HGET", redis_keys.steps(job.id), wait.name)
  if recorded then return { recorded } end
  local stored = redis.call("HGET", key, field)
  if wait.kind == "children" then return look_at_children(stored) end
  if not stored then
    if not waits.take_room(job, "count", 1, args.most_waits) then return "too_many_waits" end
    redis.call("HSET", key, field, wait.at or (wait.ms and shard.now + wait.ms) or 0)
  end
  if waits.ends_at(job, field) > shard.now then return "waiting" end

  local size, sent = steps.size_of(job), "sent:" .. wait.name
  if size >= 2 * args.most_bytes then return "full" end
  local result = wait.kind == "signal" and redis.call("HGET", key, sent)
  steps.record(job, wait.name, result or "null", size)
  -- The field stays, since a step does not say what kind it is.
  redis.call("HSET", key, field, waits.OVER)
  -- The step has the value now. The field stays, so that a repeat of the signal is known for one.
  if result then redis.call("HSET", key, sent, "") end
  return { result or "null" }
end

local answers, bytes = {}, 0
for i, wait in ipairs(args.waits) do
  if bytes >= bodies.MOST_BYTES then break end
  answers[i] = look(wait)
  if type(answers[i]) == "table" then bytes = bytes + #(answers[i][1] or "") end
end
return changes.commit(answers)
