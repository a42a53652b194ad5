#!lua flags=no-writes
-- Find the occurrences that are past their grace, whether or not they have been returned to their schedules yet.
-- args: ids, of schedules.
-- Returns for each schedule a list of { job id, due time }.
local history = require("history")
local jobs = require("jobs")
local obstacles = require("obstacles")
local shard = require("shard")
local statuses = require("statuses")

local function find_late(schedule_id)
  local late = {}
  for _, job in ipairs(history.returned_jobs(schedule_id)) do
    if obstacles.has_misfired(job) then late[#late + 1] = { job.id, job.due } end
  end
  for _, job in ipairs(history.recent_jobs(schedule_id)) do
    if job.status ~= statuses.RETURNED and jobs.is_unstarted(job) and obstacles.has_misfired(job) then
      late[#late + 1] = { job.id, job.due }
    end
  end
  return late
end

local found = {}
for i, id in ipairs(shard.args.ids) do
  found[i] = find_late(id)
end
return shard.reply(found)
