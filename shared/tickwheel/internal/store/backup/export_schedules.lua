#!lua flags=no-writes
-- Read schedules together with the jobs in their histories, so that no planner or edit comes between the two.
-- args: ids.
-- Returns { how many ids it got through, schedules }. Each is { { id, plan, spec }, outcomes, jobs, ids }, and an
-- outcome is { nominal time, row }. The ids are of jobs that there was no room for, which export_jobs.lua can read.
local exports = require("exports")
local history = require("history")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local function read_schedule(id, plan)
  local rows, outcomes, its_jobs, left = redis.call("ZRANGE", redis_keys.history(id), 0, -1, "WITHSCORES"), {}, {}, {}
  for i = 1, #rows, 2 do
    local job = history.is_job_row(rows[i]) and jobs.load(rows[i])
    -- An edit may delete a job whose time has not come, so such a job is never left for later.
    if exports.is_backed_up(job) and exports.has_read_enough() and job.first_due <= shard.now then
      left[#left + 1] = job.id
    elseif exports.is_backed_up(job) then
      its_jobs[#its_jobs + 1] = exports.read_job(job)
    else
      outcomes[#outcomes + 1] = exports.counted({ rows[i + 1], job and history.outcome_of(job) or rows[i] })
    end
  end
  return { exports.counted({ id, plan, redis.call("HGET", redis_keys.SPECS, id) or "" }), outcomes, its_jobs, left }
end

local found = {}
for i, id in ipairs(shard.args.ids) do
  if exports.has_read_enough() then return shard.reply({ i - 1, found }) end
  local plan = redis.call("HGET", redis_keys.PLANS, id)
  if plan then found[#found + 1] = read_schedule(id, plan) end
end
return shard.reply({ #shard.args.ids, found })
