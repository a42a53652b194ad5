#!lua flags=no-writes
-- Say what the jobs of some queues are held back by, and whether schedules will make more.
-- args: queue_ids.
-- Returns for each queue that has either { queue id, its active schedules, its parked jobs as a list of
--         { type, count, first due time }, the state of the first other job that is held back or false }.
local commands = require("commands")
local jobs = require("jobs")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local MOST_KINDS, MOST_LOOKED_AT = 20, 100

local function parked_types(queue_id)
  local found = {}
  for i, kind in ipairs(redis.call("SRANDMEMBER", redis_keys.parked_kinds(queue_id), MOST_KINDS)) do
    local key = redis_keys.parked(queue_id, kind)
    found[i] = { string.sub(kind, 2), redis.call("ZCARD", key), parking.first_due({ key = key }) }
  end
  return found
end

local function first_not_parked(queue_id, most)
  for _, job in ipairs(jobs.load_many(commands.up_to(redis_keys.index("waiting", queue_id), shard.now, most))) do
    if job.status ~= statuses.PARKED then return redis.call("HGET", redis_keys.STATES, job.id) end
  end
  return false
end

local found = {}
for _, queue_id in ipairs(shard.args.queue_ids) do
  local active = redis_keys.index("active", queue_id)
  if redis.call("EXISTS", active, redis_keys.index("waiting", queue_id)) > 0 then
    local parked = parked_types(queue_id)
    local first = first_not_parked(queue_id, #parked > 0 and MOST_LOOKED_AT or 1)
    found[#found + 1] = { queue_id, redis.call("ZCARD", active), parked, first }
  end
end
return shard.reply(found)
