#!lua flags=allow-oom
-- Retry or purge a dead letter that has moved to Kafka, and link its chain to the record that says so. Of several
-- callers that read the same link only one succeeds, so the dead letter is taken back once.
-- args: action ("retry" or "purge"); details, as of jobs/dead_letters.lua; those of lua_lib/moved.lua;
--       letter, with id, state, chain, old_link and new_link, and for a retry body, log, steps and waits.
-- Returns whether it did, or did in an earlier call whose reply was lost.
local changes = require("changes")
local commands = require("commands")
local creation = require("creation")
local dead_letters = require("dead_letters")
local flags = require("flags")
local history = require("history")
local job_rules = require("job_rules")
local jobs = require("jobs")
local moved = require("moved")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args, letter = shard.args, shard.args.letter

-- The job takes the place of the outcome that it left in its schedule's history.
local function rejoin_history(job, schedule_id)
  for _, row in ipairs(history.rows_at(schedule_id, job.first_due)) do
    if not history.is_job_row(row) and cmsgpack.unpack(row)[1] == job.id then
      redis.call("ZREM", redis_keys.history(schedule_id), row)
      redis.call("ZADD", redis_keys.history(schedule_id), job.first_due, job.id)
    end
  end
end

local function retry(job)
  -- It is in no index, so it has none to leave.
  job.status = statuses.ABSENT
  creation.set_body(job, letter.body)
  commands.write_many("RPUSH", redis_keys.log(job.id), letter.log)
  commands.write_many("HSET", redis_keys.steps(job.id), letter.steps)
  commands.write_many("HSET", redis_keys.waits(job.id), letter.waits)
  flags.set(job, flags.HAS_LOG_OR_STEPS)
  if job_rules.of(job).schedule ~= "" then rejoin_history(job, job_rules.of(job).schedule) end
  dead_letters.retry(job, args.details)
end

local link = moved.link(letter.chain)
if link ~= letter.old_link or jobs.load(letter.id) then return shard.reply(link == letter.new_link) end
local job = jobs.decode(letter.id, letter.state)
jobs.loaded[job.id] = job
moved.relink(letter.chain, letter.new_link, job, -1)
if args.action == "retry" then
  retry(job)
else
  dead_letters.purge(job, args.details)
end
return changes.commit(true)
