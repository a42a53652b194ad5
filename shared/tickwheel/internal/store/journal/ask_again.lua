#!lua flags=allow-oom
-- On a shard that kept its data, have jobs and workflows ask again for what a rebuilt shard may have forgotten.
-- args: job_ids, workflow_ids.
local changes = require("changes")
local dependencies = require("dependencies")
local jobs = require("jobs")
local shard = require("shard")
local statuses = require("statuses")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

for _, job in ipairs(jobs.load_many(shard.args.job_ids)) do
  if job and job.status == statuses.BLOCKED then dependencies.ask_again(job) end
end
for _, id in ipairs(shard.args.workflow_ids) do
  local workflow = workflows.load(id)
  if workflow and workflow.status == workflows.RUNNING then workflow_runs.start_over(workflow) end
end
return changes.commit(true)
