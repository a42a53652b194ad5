#!lua flags=allow-oom
-- Record how attempts ended, for those that still hold their leases.
-- args: ids, leases and outcomes, side by side. An outcome is true for a completion with no result. Else it is a map
--       with `kind` (completed, failed, postponed, suspended, released, lost or stopped) and, as fit, result, details,
--       retry_ms, reason and waits.
--       most_handoffs?, with the arguments of lua_lib/claims.lua, asks for jobs that get these jobs' keys. A repeat
--       of such a call gives 0.
-- Returns { exceptions, handoffs }. The exceptions are flat: a job's place, and then "lost", or "repeat" if this lease
-- has already reported.
local changes = require("changes")
local commands = require("commands")
local endings = require("endings")
local events = require("events")
local flags = require("flags")
local holders = require("holders")
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local leases, outcomes = shard.args.leases, shard.args.outcomes
local results = {}

-- Work that was done counts, even if the job was being cancelled.
local function complete(job, result)
  if result then
    results[#results + 1] = job.id
    results[#results + 1] = result
  end
  events.add(job, "completed")
  if job.retries > 0 then events.add(job, "retry_succeeded") end
  endings.withdraw(job, statuses.COMPLETED, result)
  if flags.has(job, flags.HAS_LOG_OR_STEPS + flags.HAS_WAITS) then require("spent_results").drop(job) end
end

-- Returns the exception, if there is one.
local function finish(job, lease, outcome)
  if not jobs.holds_lease(job, lease) then return job and job.lease == lease and lease ~= "" and "repeat" or "lost" end
  local kind = outcome == true and "completed" or outcome.kind
  if flags.has(job, flags.TIMED_OUT) then
    require("attempts").fail_as_timed_out(job)
    return kind == "completed" and "lost"
  elseif kind == "completed" then
    complete(job, outcome ~= true and outcome.result)
  elseif kind == "failed" then
    require("attempts").fail(job, outcome)
  elseif kind == "postponed" then
    require("attempts").postpone(job, outcome)
  elseif kind == "suspended" then
    require("waits").suspend(job, outcome)
  elseif kind == "lost" then
    require("attempts").lose_lease(job, outcome.details)
  elseif kind == "stopped" and flags.has(job, flags.STOP) then
    require("attempts").close(job)
  else
    require("attempts").release(job, outcome.details)
  end
  return false
end

local function may_group(leader, place) return outcomes[place] == true and leader.lease == leases[place] end

local batch, places = job_groups.load(shard.args.ids, may_group)
holders.read_keys_of(batch)
local exceptions, may_have_messages = {}, false
for i, job in ipairs(batch) do
  local exception = finish(job, leases[places[i]], outcomes[places[i]])
  if exception then job_groups.answer(exceptions, shard.args.ids, places, i, exception) end
  may_have_messages = may_have_messages or (job and (job_rules.of(job).workflow or flags.has(job, flags.HAS_WAITS)))
end
commands.write_many("HSET", redis_keys.RESULTS, results)
local most_handoffs, handed_off = shard.args.most_handoffs, {}
if most_handoffs == 0 then
  require("handoffs").take_back(batch)
elseif most_handoffs then
  handed_off = require("handoffs").claim(most_handoffs)
end
-- A workflow on this shard takes its next step in this very script.
if may_have_messages then require("inbox").act_on_own(require("job_ids").shard_of(shard.args.ids[1])) end
return changes.commit({ exceptions, handed_off })
