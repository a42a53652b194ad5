#!lua
-- Give jobs a signal. It is kept until their handlers ask for it, and of those with one name only the first counts.
-- args: tenant, ids, name, value, details; most_signals and most_bytes, for one job.
-- Returns for each "sent", "repeat", "missing" or "full"; or else the stored status of a job that has ended.
local changes = require("changes")
local flags = require("flags")
local job_log = require("job_log")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local waits = require("waits")

local args = shard.args

local function signal(job)
  if not job or queue_ids.tenant_of(job.queue_id) ~= args.tenant then return "missing" end
  local key, field = redis_keys.waits(job.id), "sent:" .. args.name
  if redis.call("HEXISTS", key, field) == 1 then return "repeat" end
  if statuses.has_ended(job.status) then return job.status end
  local has_room = waits.take_room(job, "signal_bytes", #args.value, args.most_bytes)
  if not (has_room and waits.take_room(job, "signals", 1, args.most_signals)) then return "full" end
  redis.call("HSET", key, field, args.value)
  -- The last entry of a job that is being cancelled must stay the one that says why.
  if not flags.has(job, flags.STOP) then job_log.record(job, "signalled", args.details) end
  waits.wake(job, "signal:" .. args.name)
  return "sent"
end

local verdicts = {}
for i, job in ipairs(jobs.load_many(args.ids)) do
  verdicts[i] = signal(job)
end
return changes.commit(verdicts)
