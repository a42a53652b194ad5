#!lua flags=allow-oom
-- Delete ended jobs that are too old, or too many.
-- args: limit; keep_ms and keep_dead_ms; keep_jobs, this shard's share of the cap on finished jobs;
--       floor, how many of each index's newest jobs do not count against that cap.
-- Returns how many jobs it dealt with.
local changes = require("changes")
local deletion = require("deletion")
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args, now = shard.args, shard.now
local FINISHED_INDEXES = { "completed", "cancelled", "skipped" }
local budget = args.limit

-- Each schedule keeps its latest job. A negative score puts that job out of this script's reach.
local function retire(job)
  local schedule_id = job_rules.of(job).schedule
  if job.status == statuses.DEAD or schedule_id == "" or redis.call("HEXISTS", redis_keys.PLANS, schedule_id) == 0 then
    return deletion.delete(job)
  end
  local kept_id = redis.call("HGET", redis_keys.KEPT_RUNS, schedule_id)
  local kept = kept_id and jobs.load(kept_id)
  if kept and kept.first_due > job.first_due then return deletion.delete(job) end
  if kept then deletion.delete(kept) end
  redis.call("HSET", redis_keys.KEPT_RUNS, schedule_id, job.id)
  changes.move(job, job.status, -job.at)
end

local function retire_oldest(key, ended_by, limit)
  local ids = redis.call("ZRANGE", key, 0, ended_by, "BYSCORE", "LIMIT", 0, math.min(limit, budget))
  local batch = job_groups.load(ids)
  for _, job in ipairs(batch) do
    retire(job)
  end
  budget = budget - #ids
end

-- Of the indexes that count against the cap, `oldest` is the one with the oldest job.
local excess, oldest = -args.keep_jobs, nil
for _, queue_id in ipairs(redis.call("SMEMBERS", redis_keys.QUEUE_IDS)) do
  retire_oldest(redis_keys.index("dead", queue_id), now - args.keep_dead_ms, budget)
  for _, name in ipairs(FINISHED_INDEXES) do
    local key = redis_keys.index(name, queue_id)
    local count = redis.call("ZCOUNT", key, 0, "+inf")
    if count > 0 then retire_oldest(key, now - args.keep_ms, budget) end
    if count > args.floor then
      local ended = tonumber(redis.call("ZRANGE", key, 0, "+inf", "BYSCORE", "LIMIT", 0, 1, "WITHSCORES")[2])
      excess = excess + count - args.floor
      if not oldest or ended < oldest.ended then oldest = { key = key, ended = ended, over = count - args.floor } end
    end
  end
end
-- The counts are true only if no job went for its age.
if budget == args.limit and excess > 0 then retire_oldest(oldest.key, "+inf", math.min(excess, oldest.over)) end
return changes.commit(args.limit - budget)
