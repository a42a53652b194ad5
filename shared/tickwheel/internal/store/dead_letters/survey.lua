#!lua flags=no-writes
-- Say how many dead letters each tenant has here.
-- args: weigh, to estimate their bytes too, from a sample.
-- Returns a list of { tenant, how many, their bytes or 0 }.
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

-- This is about what a job's state and its entries in the hashes and its index take.
local BYTES_BESIDE = 400
local MOST_SAMPLED = 32

local function size_of(id)
  local log = redis.call("MEMORY", "USAGE", redis_keys.log(id)) or 0
  local steps = redis.call("MEMORY", "USAGE", redis_keys.steps(id)) or 0
  local lines = redis.call("MEMORY", "USAGE", redis_keys.log_lines(id)) or 0
  return BYTES_BESIDE + redis.call("HSTRLEN", redis_keys.BODIES, id) + log + steps + lines
end

local function weigh(key, count)
  local sample, size = redis.call("ZRANDMEMBER", key, math.min(math.ceil(math.sqrt(count)), MOST_SAMPLED)), 0
  for _, id in ipairs(sample) do
    size = size + size_of(id)
  end
  return math.floor(size / #sample * count)
end

local rows, row_of = {}, {}
for _, queue_id in ipairs(redis.call("SMEMBERS", redis_keys.QUEUE_IDS)) do
  local key = redis_keys.index("dead", queue_id)
  local count = redis.call("ZCARD", key)
  if count > 0 then
    local tenant = queue_ids.tenant_of(queue_id)
    if not row_of[tenant] then
      row_of[tenant] = { tenant, 0, 0 }
      rows[#rows + 1] = row_of[tenant]
    end
    local row = row_of[tenant]
    row[2], row[3] = row[2] + count, row[3] + (shard.args.weigh and weigh(key, count) or 0)
  end
end
return shard.reply(rows)
