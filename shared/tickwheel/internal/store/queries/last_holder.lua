#!lua flags=no-writes
-- Find which other job of a key was the last to end, having run, while one job waited.
-- args: id and key, of the job that waited; after and up_to, the times of its wait; queue_ids;
--       most, how many ended jobs to look at.
-- Returns { its id, when it ended }, or false.
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local function held_the_key(job)
  local rules = job and job.id ~= args.id and job.attempt > 0 and job_rules.of(job)
  return rules and rules.key == args.key and rules.overlap ~= job_rules.ALLOW
end

local found, left = false, args.most
for _, index in ipairs({ "completed", "dead", "cancelled" }) do
  for _, queue_id in ipairs(args.queue_ids) do
    local key, after = redis_keys.index(index, queue_id), found and found[2] or args.after
    local share = math.min(left, math.ceil(args.most / 4))
    local ids = redis.call("ZRANGE", key, args.up_to, after + 1, "BYSCORE", "REV", "LIMIT", 0, share)
    for _, job in ipairs(jobs.load_many(ids)) do
      if held_the_key(job) then
        found = { job.id, job.at }
        break
      end
    end
    left = left - #ids
    if left == 0 then return shard.reply(found) end
  end
end
return shard.reply(found)
