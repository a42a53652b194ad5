#!lua flags=no-writes
-- Count the jobs of some queues, by status.
-- args: queue_ids; since, the time from which an ending counts as recent; dead_after, the time up to which
--       dead letters are past retention.
-- Returns for each queue that has had a job here { queue id, the fields of `Counts` in listing.py }.
local commands = require("commands")
local moved = require("moved")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

local function count(queue_id)
  local function size(index) return redis.call("ZCARD", redis_keys.index(index, queue_id)) end
  local function since(index, at) return redis.call("ZCOUNT", redis_keys.index(index, queue_id), at, "+inf") end
  -- To users, a job that has left the wheel early is still scheduled.
  local claimable, early, oldest_due, waiting = 0, 0, now, size("waiting")
  for _, index in ipairs({ "pending", "prioritized" }) do
    local first_due = commands.lowest_score(redis_keys.index(index, queue_id))
    if first_due then
      claimable, early, oldest_due =
        claimable + size(index), early + since(index, now + 1), math.min(oldest_due, first_due)
    end
  end
  return {
    (commands.read_number(redis_keys.WHEEL_SIZES, queue_id) or 0) + early + size("blocked"),
    claimable - early + waiting,
    size("leased"),
    size("completed"),
    size("dead"),
    size("cancelled"),
    size("skipped"),
    waiting,
    since("completed", args.since),
    since("dead", args.since),
    moved.count(queue_id, args.dead_after),
    now - oldest_due,
  }
end

local found = {}
for _, queue_id in ipairs(args.queue_ids) do
  if redis.call("SISMEMBER", redis_keys.QUEUE_IDS, queue_id) == 1 then
    found[#found + 1] = { queue_id, count(queue_id) }
  end
end
return shard.reply(found)
