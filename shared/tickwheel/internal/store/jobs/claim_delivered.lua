#!lua flags=allow-oom
-- Lease the jobs whose records Kafka has delivered. This is the check that makes a stale or repeated record harmless.
-- args: ids and their records' dispatch numbers, side by side; and those of lua_lib/claims.lua.
-- Returns the exceptions, flat: a job's place, and then the refusal of its claim. For a debounced job that was
-- granted it is its body instead, since a later submit may have replaced the one in the record.
local changes = require("changes")
local claims = require("claims")
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args
changes.are_towards_a_start = true

local function is_record_current(job, place)
  return job.dispatch == args.dispatches[place] and job.queue_id == args.queue_id
end

local function may_group(leader, place) return is_record_current(leader, place) and claims.is_unhindered(leader) end

local function claim(job, place)
  -- A record that was sent again can come twice in one call, and its job has then changed already.
  if not job or not is_record_current(job, place) or changes.has_changed(job) then return claims.DROPPED end
  if job.status == statuses.PENDING then return claims.try(job) end
  if not jobs.holds_lease(job, args.lease) then return claims.DROPPED end
  claims.grant_again(job)
  return claims.GRANTED
end

local batch, places = job_groups.load(args.ids, may_group)
local exceptions = {}
for i, job in ipairs(batch) do
  local answer = claim(job, places[i])
  if answer == claims.GRANTED and job_rules.of(job).overlap == job_rules.DEBOUNCE then
    answer = redis.call("HGET", redis_keys.BODIES, job.id)
  end
  if answer ~= claims.GRANTED then job_groups.answer(exceptions, args.ids, places, i, answer) end
end
return changes.commit(exceptions)
