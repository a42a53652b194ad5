#!lua flags=allow-oom
-- Give unstarted jobs their schedule's new work. Each keeps its id, its times, and its key or its place in line.
-- args: id, epoch, queue_id, type; runs, each { job id, rules, body }.
-- Returns "remade", or "stale" if the schedule has left that epoch.
local changes = require("changes")
local creation = require("creation")
local job_rules = require("job_rules")
local jobs = require("jobs")
local obstacles = require("obstacles")
local parking = require("parking")
local pending = require("pending")
local plans = require("plans")
local redis_keys = require("redis_keys")
local shard = require("shard")
local starters = require("starters")
local statuses = require("statuses")
local wheel = require("wheel")

local args = shard.args

local function remake(job, rules, body)
  if job.status == statuses.PARKED then parking.remove(job) end
  -- The job leaves the index of its old queue here, and joins that of its new one at the commit.
  changes.move(job, job.status, job.at)
  job.queue_id, job.type = args.queue_id, args.type
  changes.set_rules(job, rules)
  creation.set_body(job, body)
  if job.status == statuses.BLOCKED or (starters.is_one(job) and statuses.is_claimable(job.status)) then
    -- It may have become a starter, or have ceased to be one.
    redis.call("SREM", redis_keys.READY_STARTERS, job.id)
    pending.add(job)
  elseif job.status == statuses.PENDING then
    -- This voids the record in Kafka, which has the old body.
    job.dispatch = job.dispatch + 1
  elseif job.status == statuses.PARKED then
    pending.add(job)
  elseif job.status == statuses.RETURNED and not obstacles.has_misfired(job) then
    redis.call("SREM", redis_keys.returned(args.id), job.id)
    wheel.add(job, job.due)
  end
end

local plan = plans.load(args.id)
if not plan or plan.epoch ~= args.epoch then return shard.reply("stale") end
for _, run in ipairs(args.runs) do
  local id, rules, body = unpack(run)
  local job = jobs.load(id)
  if job and jobs.is_unstarted(job) then
    -- An operator may have changed its priority since the rules were read.
    rules = job_rules.with_priority(creation.storable(rules), job_rules.of(job).priority)
    if job.rules ~= rules then remake(job, rules, body) end
  end
end
return changes.commit("remade")
