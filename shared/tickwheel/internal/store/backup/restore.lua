#!lua
-- Write part of a backup or of the journal, while no service uses the shard. Whatever is already here is left as it is.
-- args: schedules, jobs, idempotency_records, requests and intake_offsets, as loader.py makes them;
--       interruption, the reason to give for a job that was running.
-- Returns how many it wrote of { schedules, unfinished jobs, dead letters }.
local announcements = require("announcements")
local attempts = require("attempts")
local changes = require("changes")
local commands = require("commands")
local creation = require("creation")
local debounced = require("debounced")
local dependencies = require("dependencies")
local endings = require("endings")
local epochs = require("epochs")
local flags = require("flags")
local history = require("history")
local holders = require("holders")
local idempotency = require("idempotency")
local intake_offsets = require("intake_offsets")
local job_ids = require("job_ids")
local job_rules = require("job_rules")
local jobs = require("jobs")
local key_lines = require("key_lines")
local plans = require("plans")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local workflows = require("workflows")

local schedules, unfinished, dead = 0, 0, 0

local function restore_schedule(saved)
  local id, plan = saved.id, saved.plan
  if redis.call("HSETNX", redis_keys.SPECS, id, saved.spec) == 0 then return end
  plans.store(id, plan)
  plans.list(id, plan)
  local rows = {}
  for i, run in ipairs(saved.history) do
    rows[i * 2 - 1], rows[i * 2] = run[1], history.outcome_row(unpack(run, 2))
  end
  commands.write_many("ZADD", redis_keys.history(id), rows)
  plans.look_again(id, not plan.paused and shard.now)
  schedules = schedules + 1
end

local function restore_past(job, saved)
  job.dispatch, job.attempt, job.retries, job.lost = saved.dispatch, saved.attempt, saved.retries, saved.lost
  job.started, job.worker = saved.started, saved.worker
  commands.write_many("RPUSH", redis_keys.log(job.id), saved.log)
  commands.write_many("HSET", redis_keys.steps(job.id), saved.steps)
  commands.write_many("HSET", redis_keys.waits(job.id), saved.waits)
  if #saved.log + #saved.steps > 0 then flags.set(job, flags.HAS_LOG_OR_STEPS) end
end

-- A backup of a running cluster can show one holder too many, who then waits its turn.
local function restore_turn(job, turn)
  if turn == "holds" and not holders.is_full(holders.key_of(job), job_rules.of(job).limit) then
    holders.add(key_lines.leave(job), job)
  else
    key_lines.join(job, turn == "next" and key_lines.FRONT or job.due)
  end
end

-- End the attempt as a draining executor would.
local function interrupt(job)
  local reason = shard.args.interruption
  if attempts.close(job, job.attempt > 0 and "released", { reason = reason }) and job_rules.of(job).max_lost == 0 then
    endings.end_as(job, statuses.DEAD, { reason = reason .. ", and max_lost_leases 0 forbids a rerun" })
  end
end

-- A workflow may have been retried since its member failed, so it is told only of a completion, and asks after the rest.
local function restore_ending(job, saved)
  if saved.result then redis.call("HSET", redis_keys.RESULTS, job.id, saved.result) end
  endings.withdraw(job, saved.ending, saved.result, true)
  changes.move(job, saved.ending, saved.ended)
  if saved.ending == statuses.COMPLETED then announcements.announce_ending(job, saved.result) end
  if saved.owes_webhook then require("completion_webhooks").owe(job, saved.result) end
end

-- The message that cancels a job's children, or resumes them, may not have been acted on.
local function remind_children(job)
  if job.status == statuses.CANCELLED or flags.has(job, flags.STOP) then
    announcements.cancel_children(job)
  elseif not statuses.has_ended(job.status) then
    announcements.resume_children(job)
  end
end

-- Every unfinished job goes back in the wheel, so the dispatcher judges and sends it as it would any other.
local function restore_job(saved)
  local id, rules = saved.id, job_rules.of(saved)
  local plan = rules.schedule ~= "" and plans.load(rules.schedule)
  -- An occurrence beyond the cursor was made after its schedule was read, and will be made again.
  if jobs.load(id) or (plan and flags.has(saved, flags.OCCURRENCE) and saved.first_due > plan.cursor) then return end

  local job = creation.create(id, saved, saved.body, saved.first_due, saved.due, saved.flags)
  restore_past(job, saved)
  debounced.remember(job)
  if rules.schedule ~= "" then epochs.doubt_jobs_up_to(job_ids.created_at(id)) end
  if job.attempt > 0 and rules.expires > 0 then redis.call("ZREM", redis_keys.EXPIRING, id) end
  if rules.sla >= 0 and not saved.sla_open then redis.call("ZREM", redis_keys.DEADLINES, id) end
  if plan and job.first_due > plan.trimmed then
    redis.call("ZADD", redis_keys.history(rules.schedule), job.first_due, id)
  end
  if saved.keep_until then idempotency.write(rules.idempotency, job, saved.keep_until) end
  if saved.turn then restore_turn(job, saved.turn) end
  if saved.ended then
    restore_ending(job, saved)
  else
    dependencies.ask_again(job)
    if saved.running then interrupt(job) end
  end
  if flags.has(job, flags.HAS_WAITS) then remind_children(job) end

  if job.status == statuses.DEAD then dead = dead + 1 end
  if not statuses.has_ended(job.status) then unfinished = unfinished + 1 end
end

local function restore_idempotency_record(saved)
  local left_ms, workflow = saved.keep_until - shard.now, workflows.load(saved.id)
  if workflow and workflow.status == workflows.RUNNING then
    idempotency.write(saved.digest, saved, saved.keep_until, "NX")
  elseif left_ms > 0 then
    idempotency.write(saved.digest, saved, saved.keep_until, "NX", "PX", left_ms)
  end
end

for _, saved in ipairs(shard.args.schedules) do
  restore_schedule(saved)
end
for _, saved in ipairs(shard.args.jobs) do
  restore_job(saved)
end
for _, saved in ipairs(shard.args.idempotency_records) do
  restore_idempotency_record(saved)
end
for _, saved in ipairs(shard.args.requests) do
  local left_ms = saved.keep_until - shard.now
  if left_ms > 0 then redis.call("SET", redis_keys.request(saved.name), saved.reply, "PX", left_ms) end
end
for _, position in ipairs(shard.args.intake_offsets) do
  intake_offsets.advance(position)
end
return changes.commit({ schedules, unfinished, dead })
