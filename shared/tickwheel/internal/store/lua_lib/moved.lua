-- What Redis keeps of the dead letters that have moved to Kafka: the link to each chain's newest record, which
-- dead_letters/chains.py explains, and how many there are. Neither grows with their number.
-- A script that writes must have the arguments `chain_count` and `keep_ms`.
local redis_keys = require("redis_keys")
local shard = require("shard")

local moved = {}

local LINK_BYTES = 16
local NO_LINK = string.rep("\0", LINK_BYTES)
-- A queue's moved dead letters are counted by when they ended, in this many periods.
local PERIODS = 60

function moved.link(chain)
  local link = redis.call("GETRANGE", redis_keys.MOVED_LINKS, chain * LINK_BYTES, (chain + 1) * LINK_BYTES - 1)
  return link == "" and NO_LINK or link
end

-- How many of a queue's moved dead letters ended after a time. It can be too high by those of one period.
function moved.count(queue_id, ended_after)
  local periods, total = redis.call("HGETALL", redis_keys.moved_counts(queue_id)), 0
  for i = 1, #periods, 2 do
    if tonumber(periods[i]) > ended_after then total = total + periods[i + 1] end
  end
  return math.max(total, 0)
end

local function add_to_count(job, change)
  local key, keep_ms = redis_keys.moved_counts(job.queue_id), shard.args.keep_ms
  local period_ms = math.ceil(keep_ms / PERIODS)
  local period_end = string.format("%.0f", math.ceil(job.at / period_ms) * period_ms)
  if redis.call("HINCRBY", key, period_end, change) == change then
    for _, period in ipairs(redis.call("HKEYS", key)) do
      if tonumber(period) <= shard.now - keep_ms then redis.call("HDEL", key, period) end
    end
  end
  redis.call("PEXPIRE", key, keep_ms)
end

-- Link a chain to its new record. `change` is 1 if the dead letter `job` is leaving Redis, and -1 if it is taken back.
function moved.relink(chain, link, job, change)
  local key = redis_keys.MOVED_LINKS
  -- A string that is made at its full size takes no spare room.
  if redis.call("EXISTS", key) == 0 then redis.call("SETRANGE", key, shard.args.chain_count * LINK_BYTES - 1, "\0") end
  redis.call("SETRANGE", key, chain * LINK_BYTES, link)
  redis.call("PEXPIRE", key, shard.args.keep_ms)
  add_to_count(job, change)
  shard.note_change("moved_dead_letters", "")
end

-- Returns { the links or false, a list of { queue id, its counts } }.
function moved.read_all()
  local counts = {}
  for _, queue_id in ipairs(redis.call("SMEMBERS", redis_keys.QUEUE_IDS)) do
    local periods = redis.call("HGETALL", redis_keys.moved_counts(queue_id))
    if #periods > 0 then counts[#counts + 1] = { queue_id, periods } end
  end
  return { redis.call("GET", redis_keys.MOVED_LINKS), counts }
end

-- A backup holds moves back, so that it has each dead letter either in Redis or on a chain. A service of
-- format 1 would not find a moved one.
function moved.is_held_back() return shard.format < 2 or redis.call("EXISTS", redis_keys.MOVES_HELD) == 1 end

return moved
