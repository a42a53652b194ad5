#!lua flags=no-writes
-- Read the unfinished jobs and dead letters among some ids, but for those that export_schedules.lua reads.
-- args: ids; in_histories, to read those too.
-- Returns { how many ids it got through, jobs }.
local exports = require("exports")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local function is_in_a_history(job)
  local schedule_id = job_rules.of(job).schedule
  return schedule_id ~= "" and redis.call("ZSCORE", redis_keys.history(schedule_id), job.id)
end

local found = {}
for i, job in ipairs(jobs.load_many(shard.args.ids)) do
  if exports.has_read_enough() then return shard.reply({ i - 1, found }) end
  if exports.is_backed_up(job) and (shard.args.in_histories or not is_in_a_history(job)) then
    found[#found + 1] = exports.read_job(job)
  end
end
return shard.reply({ #shard.args.ids, found })
