#!lua flags=allow-oom
-- Cancel a workflow that is running, or retry one that has failed or been cancelled.
-- args: shard, tenant, id, action ("cancel" or "retry"), details.
-- Returns "done" or "missing"; or else the status that forbids it.
local changes = require("changes")
local dead_letters = require("dead_letters")
local endings = require("endings")
local flags = require("flags")
local inbox = require("inbox")
local jobs = require("jobs")
local shard = require("shard")
local statuses = require("statuses")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

local args = shard.args

-- A schedule's workflow is retried through its starter, so that it first gets the schedule's key again.
local function retry(workflow)
  local starter = workflow.parent and not workflow.is_hidden and jobs.load(workflow.parent)
  if not starter then
    workflow_runs.retry(workflow)
  elseif starter.status == statuses.DEAD or starter.status == statuses.CANCELLED then
    flags.clear(starter, flags.STOP)
    dead_letters.retry(starter, args.details)
    workflow.is_retry_due = true
    workflows.save(workflow)
  else
    return "running"
  end
end

local workflow = workflows.load(args.id)
if not workflow or workflow.tenant ~= args.tenant then return shard.reply("missing") end
local refusal
if args.action == "retry" then
  refusal = (workflow.status == workflows.RUNNING or workflow.status == "completed") and workflow.status
    or retry(workflow)
elseif workflow.is_retry_due then
  local starter = jobs.load(workflow.parent)
  if starter and not statuses.has_ended(starter.status) then endings.cancel(starter, args.details) end
elseif workflow.status == workflows.RUNNING then
  workflow_runs.cancel(workflow, args)
elseif workflow.status ~= "cancelled" then
  refusal = workflow.status
end
inbox.act_on_own(args.shard)
return changes.commit(refusal or "done")
