#!lua flags=allow-oom
-- Carry out a planner's decisions, each only if the schedule's plan is still the one that the planner read.
-- So whatever dies, freezes or repeats, each due time gets one job or one record of being missed.
-- args: id_tail; outbox_limit; decisions, each with id, plan (as it was read), look_at?, and either damage or all of these:
--   cursor, keep (rows of history), queue_id, type, rules, body
--   make      flat: nominal time, due time, flags, and a body of its own or false
--   verdict?  { judged, run, miss, times, about, earlier }: late jobs to run or to miss, and times that get no job
-- Returns how many decisions it carried out, or false if the outbox is full.
local changes = require("changes")
local endings = require("endings")
local events = require("events")
local flags = require("flags")
local history = require("history")
local jobs = require("jobs")
local occurrences = require("occurrences")
local plans = require("plans")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")

local function is_awaiting_verdict(job) return job and jobs.is_unstarted(job) and flags.has(job, flags.MAY_MISFIRE) end

local function catch_up(schedule_id, job)
  flags.clear(job, flags.MAY_MISFIRE)
  flags.set(job, flags.CATCH_UP)
  changes.save(job)
  if job.status == statuses.RETURNED then redis.call("SREM", redis_keys.returned(schedule_id), job.id) end
  if job.status == statuses.RETURNED or job.status == statuses.SCHEDULED then wheel.add(job, job.due) end
end

local function apply_verdict(id, plan, verdict)
  plan.judged = math.max(plan.judged, verdict.judged)
  for _, job in ipairs(jobs.load_many(verdict.miss)) do
    if is_awaiting_verdict(job) then endings.miss(job, { reason = verdict.about.reason }) end
  end
  for _, job in ipairs(jobs.load_many(verdict.run)) do
    if is_awaiting_verdict(job) then catch_up(id, job) end
  end
  history.record_missed(id, verdict.times, verdict.about, verdict.earlier)
end

local function make_occurrences(decision, plan)
  for i = 1, #decision.make, 4 do
    local at, due, its_flags, own_body = unpack(decision.make, i, i + 3)
    occurrences.make(decision.id, plan, decision, own_body or decision.body, at, due, its_flags)
  end
end

local function note_damage(decision)
  if decision.plan then redis.call("HSET", redis_keys.DAMAGED, decision.id, decision.damage) end
  -- No verdict can come, and until one did these jobs would keep their keys from others.
  for _, job in ipairs(history.returned_jobs(decision.id)) do
    endings.miss(job, { reason = "it was found late, and its schedule is damaged" })
  end
  plans.look_again(decision.id, decision.plan and decision.look_at)
end

local function carry_out(decision)
  local id, plan = decision.id, plans.decode(decision.plan)
  if decision.verdict then apply_verdict(id, plan, decision.verdict) end
  make_occurrences(decision, plan)
  plan.cursor = decision.cursor
  history.trim(id, plan, decision.keep)
  plans.store(id, plan)
  redis.call("HDEL", redis_keys.DAMAGED, id)
  plans.look_again(id, decision.look_at)
end

-- The cursors stay where they are, so the misfire rules will account for the times that pass meanwhile.
if events.is_outbox_full(shard.args.outbox_limit) then return shard.reply(false) end
local done = 0
for _, decision in ipairs(shard.args.decisions) do
  if redis.call("HGET", redis_keys.PLANS, decision.id) == decision.plan then
    local act = decision.damage and note_damage or carry_out
    act(decision)
    done = done + 1
  end
end
return changes.commit(done)
