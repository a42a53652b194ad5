#!lua flags=allow-oom
-- Delete a batch of a queue's jobs, with their idempotency records. A running job is told to stop.
-- args: queue_id; mark?, to spare the jobs that came after it;
--       details?, the reason for cancelling unfinished jobs, which are spared without it;
--       with_holders?, to delete even a running job that holds a key, which otherwise stays until it has stopped;
--       either ids, or limit and cursor, which is { 0, 0, 0 } at first.
-- Returns { how many it deleted, the ids of the key holders that stay, the next cursor or false }.
local changes = require("changes")
local deletion = require("deletion")
local endings = require("endings")
local flags = require("flags")
local idempotency = require("idempotency")
local job_rules = require("job_rules")
local jobs = require("jobs")
local marks = require("marks")
local queue_contents = require("queue_contents")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args, queue_id = shard.args, shard.args.queue_id
local WHEEL, INDEXES = 0, { unpack(queue_contents.UNFINISHED) }
for _, name in ipairs(queue_contents.ENDED) do
  INDEXES[#INDEXES + 1] = name
end
local deleted, stopping = 0, {}

-- A schedule can make a job between the mark and its own deletion.
local function is_to_go(job)
  if marks.is_earlier(job.id, args.mark) then return true end
  local schedule_id = job_rules.of(job).schedule
  return schedule_id ~= "" and redis.call("HEXISTS", redis_keys.PLANS, schedule_id) == 0
end

local function delete(job)
  local rules = job_rules.of(job)
  idempotency.free(rules.idempotency, job)
  -- Its schedule may live on in another queue.
  if rules.schedule ~= "" and redis.call("HGET", redis_keys.KEPT_RUNS, rules.schedule) == job.id then
    redis.call("HDEL", redis_keys.KEPT_RUNS, rules.schedule)
  end
  if flags.has(job, flags.TIMED_OUT) then redis.call("HDEL", redis_keys.TIMEOUTS, job.id) end
  deletion.delete(job)
  deleted = deleted + 1
end

-- Returns whether the job has gone.
local function remove(job)
  if not job or job.status == statuses.ABSENT then return true end
  if not is_to_go(job) then return false end
  if not statuses.has_ended(job.status) then
    if not args.details then return false end
    if job.status == statuses.PROCESSING then
      endings.cancel(job, args.details)
      if flags.has(job, flags.HOLDS_KEY) and not args.with_holders then
        stopping[#stopping + 1] = job.id
        return false
      end
    end
    -- These get no event each, since a large queue would fill the outbox and so refuse every tenant's submits.
    endings.withdraw(job, statuses.CANCELLED)
  end
  delete(job)
  return true
end

-- Returns how many of the jobs stay.
local function remove_all(ids)
  local staying = 0
  for _, job in ipairs(jobs.load_many(ids)) do
    if not job or not remove(job) then staying = staying + 1 end
  end
  return staying
end

-- A cursor is the place of an index, a second of the wheel, and how many jobs stay at the front of that sorted set.
local function walk(place, second, staying)
  local budget = args.limit
  while place <= #INDEXES and budget > 0 do
    local key = place ~= WHEEL and redis_keys.index(INDEXES[place], queue_id)
    local bucket = not key
      and redis.call("ZRANGE", redis_keys.buckets(queue_id), second, "+inf", "BYSCORE", "LIMIT", 0, 1)[1]
    if bucket then
      key, staying = redis_keys.bucket(queue_id, bucket), tonumber(bucket) == second and staying or 0
      second = tonumber(bucket)
    end
    local ids = key and redis.call("ZRANGE", key, staying, staying + budget - 1) or {}
    staying = staying + remove_all(ids)
    if #ids < budget then
      place, second, staying = bucket and WHEEL or place + 1, second + 1, 0
    end
    budget = budget - #ids
  end
  return place <= #INDEXES and { place, second, staying }
end

local cursor = false
if args.ids then
  remove_all(args.ids)
else
  cursor = walk(unpack(args.cursor))
  if not cursor then
    redis.call("UNLINK", redis_keys.moved_counts(queue_id), redis_keys.tokens("start:" .. queue_id))
    shard.note_change("moved_dead_letters", "")
  end
end
if changes.write() then shard.wake("due") end

local unfinished, ended = queue_contents.count_jobs(queue_id)
if unfinished + ended + redis.call("EXISTS", redis_keys.moved_counts(queue_id)) == 0 then
  redis.call("SREM", redis_keys.QUEUE_IDS, queue_id)
end
return shard.reply({ deleted, stopping, cursor })
