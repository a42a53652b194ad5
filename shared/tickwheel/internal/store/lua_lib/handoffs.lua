-- Handing a key's next job to the executor that has just ended the last, by an ordinary claim. A job that is not handed
-- off goes through Kafka. The script must have the arguments of claims.lua.
local bodies = require("bodies")
local claims = require("claims")
local flags = require("flags")
local holders = require("holders")
local job_rules = require("job_rules")
local jobs = require("jobs")
local key_lines = require("key_lines")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local handoffs = {}

local args = shard.args

-- A job that may start only once could not be taken back.
local function is_fit(job)
  if job.status ~= statuses.PENDING or job.queue_id ~= args.queue_id or flags.has(job, flags.LARGE) then
    return false
  end
  return claims.is_unhindered(job) and job_rules.of(job).max_lost > 0
end

-- Lease up to `most` of the jobs that this script has given a key. Returns them flat: id, state and body.
function handoffs.claim(most)
  local ids, claimed = {}, {}
  for _, job in ipairs(key_lines.new_holders) do
    if #ids < most and is_fit(job) then ids[#ids + 1] = job.id end
  end
  for i, body in ipairs(bodies.read_small(ids)) do
    local job, length = jobs.load(ids[i]), #claimed
    if claims.try(job) == claims.GRANTED then
      claimed[length + 1], claimed[length + 2], claimed[length + 3] = job.id, jobs.encode(job), body
    end
  end
  return claimed
end

-- The ids of the jobs that may have got these jobs' keys.
local function possible_successors(ended)
  local ids = {}
  for _, job in ipairs(ended) do
    -- A job that has been deleted since no longer names its key.
    if not job then return redis.call("ZRANGE", redis_keys.index("leased", args.queue_id), 0, -1) end
    for _, holder in ipairs(holders.list(holders.key_of(job))) do
      ids[#ids + 1] = holder.id
    end
  end
  return ids
end

-- Release what an earlier try of this call handed off, since its reply was lost. `ended` is that call's jobs.
function handoffs.take_back(ended)
  for _, job in ipairs(jobs.load_many(possible_successors(ended))) do
    if jobs.holds_lease(job, args.lease) then
      require("attempts").release(job, { reason = "its executor could not reach Redis" })
    end
  end
end

return handoffs
