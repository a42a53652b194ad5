#!lua flags=allow-oom
-- Delete ended jobs that are past retention.
-- args: limit; keep_ms and keep_dead_ms; keep_jobs, this shard's share of the cap; floor, the newest jobs of each
--       index that do not count against the cap.
-- Returns how many it dealt with.
-- include: history
local FINISHED = { "completed", "cancelled", "skipped" }
local budget = args.limit

-- Each schedule keeps its latest job. A negative score puts that job out of this script's reach.
local function retire(job)
  local schedule = rules_of(job).schedule
  if job.status == DEAD or schedule == "" or call("HEXISTS", PLANS, schedule) == 0 then return forget(job) end
  local id = call("HGET", KEPT, schedule)
  local kept = id and load_job(id)
  if kept and kept.first_due > job.first_due then return forget(job) end
  if kept then forget(kept) end
  call("HSET", KEPT, schedule, job.id)
  move(job, job.status, -job.at)
end

local function is_plain(job) return job.rules == "" end

local function retire_oldest(key, ended_by, limit)
  local ids = call("ZRANGE", key, 0, ended_by, "BYSCORE", "LIMIT", 0, math.min(limit, budget))
  for _, job in ipairs((load_twins(ids, is_plain))) do retire(job) end
  budget = budget - #ids
  return #ids
end

local excess, crowded = -args.keep_jobs, nil
for _, lane in ipairs(call("SMEMBERS", LANES)) do
  retire_oldest(key_of.index("dead", lane), now - args.keep_dead_ms, budget)
  for _, name in ipairs(FINISHED) do
    local key = key_of.index(name, lane)
    local count = call("ZCOUNT", key, 0, "+inf")
    if count > 0 then retire_oldest(key, now - args.keep_ms, budget) end
    if count > args.floor then
      local ended = tonumber(call("ZRANGE", key, 0, "+inf", "BYSCORE", "LIMIT", 0, 1, "WITHSCORES")[2])
      excess = excess + count - args.floor
      if not crowded or ended < crowded.ended then crowded = { key = key, ended = ended, over = count - args.floor } end
    end
  end
end
-- The counts hold only if nothing went by age.
if budget == args.limit and excess > 0 then retire_oldest(crowded.key, "+inf", math.min(excess, crowded.over)) end
return commit(args.limit - budget)
