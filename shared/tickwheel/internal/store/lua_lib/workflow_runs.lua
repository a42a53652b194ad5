-- What a workflow does: it makes its members' jobs, releases or skips each as its dependencies end, and ends with the
-- last. Long work is cut into pieces, and the workflow sends itself a message for the next piece.
local dependency_modes = require("dependency_modes")
local idempotency = require("idempotency")
local job_ids = require("job_ids")
local messages = require("messages")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local workflow_lists = require("workflow_lists")
local workflows = require("workflows")

local workflow_runs = {}

local PIECE = messages.FULL_WEIGHT
-- A join is judged once for all the endings that a script has heard of, not once for each.
local endings_heard, judged_at = 0, {}

local function set_status(workflow, status)
  workflow_lists.remove(workflow)
  workflow.status, workflow.ended = status, status ~= workflows.RUNNING and shard.now or nil
  workflow_lists.add(workflow)
  workflows.save(workflow)
  if shard.is_on(shard.switches.LISTENERS) then require("listeners").note_workflow(workflow) end
end

local function sweep_from(workflow, place)
  local weight = math.min(PIECE, #workflow.statuses - place)
  if weight > 0 then messages.send({ kind = "sweep", to = workflow.id, from = place, weight = weight }) end
end

local function review_from(workflow, place, from)
  local weight = math.min(PIECE, workflows.count(workflows.member(workflow, place).needed_by) - from + 1)
  if weight > 0 then
    messages.send({ kind = "review", to = workflow.id, place = place, from = from, weight = weight })
  end
end

-- Returns "start", "wait", or "skip" with its details.
local function judge(workflow, member)
  local function place_of(i) return workflows.place_at(member.needs, i) end
  local function status_of(i) return workflows.status_of(workflow, place_of(i)) end
  local verdict, i =
    dependency_modes.judge(member.mode, workflows.count(member.needs), status_of, workflow.failures > 0)
  if verdict ~= "skip" then return verdict end
  local cause = workflows.member(workflow, place_of(i))
  return verdict, dependency_modes.blame(member.mode, "'" .. cause.name .. "'", cause.id, status_of(i))
end

local function decide(workflow, place, verdict, details)
  if verdict == "wait" then return end
  workflows.set_status(workflow, place, workflows.DECIDED)
  messages.send({ kind = verdict, to = workflows.member(workflow, place).id, details = details })
end

-- Returns the weight of what it sent.
local function make(workflow, place)
  local member, job = workflows.member(workflow, place), workflows.read(workflow, "job", place)
  local verdict, details = judge(workflow, member)
  local is_free = verdict == "start" and not workflow.cancel
  local weight = messages.weigh(job)
  local message =
    { kind = "make", to = member.id, workflow = workflow.id, job = job, is_free = is_free, weight = weight }
  message.endings_stand_after = workflow.endings_stand_after
  messages.send(message)
  workflows.set_status(workflow, place, is_free and workflows.DECIDED or workflows.HELD)
  if verdict == "skip" and not workflow.cancel then decide(workflow, place, verdict, details) end
  return weight
end

-- Make the members that have no job yet, and cancel all if the workflow has been cancelled.
function workflow_runs.sweep(workflow, message)
  local place, weight = message.from, 0
  while place < #workflow.statuses and weight < PIECE do
    local status = workflows.status_of(workflow, place)
    weight = weight + (status == workflows.UNMADE and make(workflow, place) or 1)
    if workflow.cancel and not statuses.has_ended(status) then decide(workflow, place, "cancel", workflow.cancel) end
    place = place + 1
  end
  sweep_from(workflow, place)
end

-- Judge the members that depend on one which has ended.
function workflow_runs.review(workflow, message)
  if workflow.cancel then return end
  local dependants = workflows.member(workflow, message.place).needed_by
  for i = message.from, math.min(message.from + PIECE - 1, workflows.count(dependants)) do
    local place = workflows.place_at(dependants, i)
    local member = workflows.status_of(workflow, place) == workflows.HELD and workflows.member(workflow, place)
    if member and judged_at[member] ~= endings_heard then
      judged_at[member] = endings_heard
      decide(workflow, place, judge(workflow, member))
    end
  end
  review_from(workflow, message.place, message.from + PIECE)
end

local function finish(workflow)
  if workflow.is_resumed and workflow.failures > 0 then return workflow_runs.retry(workflow) end
  set_status(workflow, workflow.failures == 0 and "completed" or workflow.cancel and "cancelled" or "failed")
  if workflow.digest then idempotency.let_expire(workflow.digest, workflow) end
  if workflow.parent then
    local news = { wait = workflow.wait, workflow = workflow.id, status = workflow.status }
    messages.send({ kind = "children_ended", to = workflow.parent, news = news })
  elseif workflow.is_hidden then
    workflows.forget(workflow)
  end
end

-- A dead letter that is retried by itself ends a second time. Its new ending counts, but revives no other member.
function workflow_runs.note_ending(workflow, message)
  local place, key = job_ids.place_of(message.id), redis_keys.workflow(workflow.id)
  local before = workflows.status_of(workflow, place)
  if before == statuses.COMPLETED or before == message.status then return end
  workflows.set_status(workflow, place, message.status)
  local is_completed = message.status == statuses.COMPLETED
  if is_completed then redis.call("HDEL", key, "job:" .. place, "reason:" .. place) end
  if message.text then redis.call("HSET", key, (is_completed and "result:" or "reason:") .. place, message.text) end
  shard.note_change("member", workflow.id .. ":" .. place)
  endings_heard = endings_heard + 1
  if workflow.open == 0 then return finish(workflow) end
  review_from(workflow, place, 1)
end

-- A member whose job is there already keeps it.
function workflow_runs.make_members(workflow) sweep_from(workflow, 0) end

-- With `is_held`, the caller has its members made later.
function workflow_runs.start(workflow, is_held)
  workflows.save(workflow)
  workflow_lists.add(workflow)
  if workflow.status ~= workflows.RUNNING then return end
  if workflow.open == 0 then return finish(workflow) end
  if not is_held then sweep_from(workflow, 0) end
end

-- Go on with a workflow whose messages may have been lost, by asking after each member that has not ended. One that has
-- ended unheard is not run again, unless that was before the latest retry.
function workflow_runs.start_over(workflow)
  workflow.statuses =
    string.gsub(workflow.statuses, "[" .. workflows.HELD .. workflows.DECIDED .. "]", workflows.UNMADE)
  workflow.endings_stand_after = workflow.retried or 0
  workflow_runs.start(workflow)
end

-- Run again the members of an ended workflow that did not complete.
function workflow_runs.retry(workflow)
  workflows.merge_statuses(workflow)
  workflow.statuses = string.gsub(workflow.statuses, "[^" .. statuses.COMPLETED .. "]", workflows.UNMADE)
  workflow.open, workflow.failures, workflow.cancel, workflow.is_retry_due = workflow.failures, 0, nil, nil
  workflow.is_resumed, workflow.retried, workflow.endings_stand_after = nil, shard.now, nil
  set_status(workflow, workflows.RUNNING)
  sweep_from(workflow, 0)
end

function workflow_runs.cancel(workflow, message)
  workflow.is_retry_due, workflow.is_resumed = nil, nil
  workflows.save(workflow)
  if workflow.cancel or workflow.status ~= workflows.RUNNING then return end
  workflow.cancel = message.details
  sweep_from(workflow, 0)
end

-- Its parent is to run again, and could never complete without the children that were cancelled along with it. Any
-- that are still stopping must end first.
function workflow_runs.resume(workflow)
  if not (workflow.cancel and workflow.parent and workflow.cancel.caused_by == workflow.parent) then return end
  if workflow.status == "cancelled" then return workflow_runs.retry(workflow) end
  workflow.is_resumed = workflow.status == workflows.RUNNING or nil
  workflows.save(workflow)
end

-- Its parent has completed, and so will not ask for the children's results again. Each child still has its own.
function workflow_runs.drop_results(workflow, message)
  local fields, rest = {}, message.from + PIECE
  for place = message.from, math.min(rest, #workflow.statuses) - 1 do
    fields[#fields + 1] = "result:" .. place
  end
  redis.call("HDEL", redis_keys.workflow(workflow.id), unpack(fields))
  if rest < #workflow.statuses then
    messages.send({ kind = "drop_results", to = workflow.id, from = rest, weight = PIECE })
  end
end

-- Its parent has been deleted, or has had the step cleared that waited for it.
function workflow_runs.disown(workflow)
  workflow.parent = nil
  workflows.save(workflow)
  if workflow.is_hidden and workflow.status ~= workflows.RUNNING then workflows.forget(workflow) end
end

-- A backup of a running cluster can hold a member that its workflow will never release.
function workflow_runs.check_member(workflow, message)
  if workflow and not statuses.has_ended(workflows.status_of(workflow, job_ids.place_of(message.id))) then return end
  local reason = "its workflow began or was retried while the backup was being made, or as Redis lost its data"
  messages.send({ kind = "skip", to = message.id, details = { reason = reason } })
end

return workflow_runs
