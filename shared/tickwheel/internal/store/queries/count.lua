#!lua flags=no-writes
-- Count the jobs of some queues, by the status that users see.
-- args: queue_ids; since, the time from which an ending counts as recent; dead_after, the time up to which
--       dead letters are past retention.
-- Returns for each queue that has had a job here { queue id, the fields of `Counts` in listing.py }.
local backlog = require("backlog")
local commands = require("commands")
local moved = require("moved")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

local function count(queue_id)
  local function size(index) return redis.call("ZCARD", redis_keys.index(index, queue_id)) end
  local function since(index, at) return redis.call("ZCOUNT", redis_keys.index(index, queue_id), at, "+inf") end
  local wheel_size, waiting = commands.read_number(redis_keys.WHEEL_SIZES, queue_id) or 0, size("waiting")
  local ready, early, ready_since = backlog.ready(queue_id)
  local overdue, overdue_since = backlog.overdue(queue_id, wheel_size)
  local held_since = waiting > 0 and commands.lowest_score(redis_keys.index("waiting", queue_id)) or now
  return {
    wheel_size - overdue + early + size("blocked"),
    ready + waiting + overdue,
    size("leased"),
    size("completed"),
    size("dead"),
    size("cancelled"),
    size("skipped"),
    waiting,
    since("completed", args.since),
    since("dead", args.since),
    moved.count(queue_id, args.dead_after),
    overdue,
    now - ready_since,
    math.max(0, now - held_since),
    now - overdue_since,
  }
end

local found = {}
for _, queue_id in ipairs(args.queue_ids) do
  if redis.call("SISMEMBER", redis_keys.QUEUE_IDS, queue_id) == 1 then
    found[#found + 1] = { queue_id, count(queue_id) }
  end
end
return shard.reply(found)
