#!lua flags=allow-oom
-- Move due jobs out of the wheel, and hand the shard's dispatcher the batches that it has yet to send to Kafka.
-- A batch stays until it is confirmed, so the next dispatcher sends again whatever this one did not see through.
-- args: owner; limit, of jobs to move; confirmed, the ids of batches that Kafka has;
--       after?, the last batch that the dispatcher has in hand; absent, it wants none.
-- Returns false to a dispatcher that no longer owns the shard. Else it returns { batch ids, job ids, states, bodies,
-- when to call again or false, whether due jobs are left, the ids of further jobs of those batches }. Those are left
-- for read_pending.lua, so that large jobs hold up no small ones. A job may no longer be pending, or exist.
local bodies = require("bodies")
local changes = require("changes")
local commands = require("commands")
local flags = require("flags")
local holders = require("holders")
local job_groups = require("job_groups")
local jobs = require("jobs")
local overlap = require("overlap")
local ownership = require("ownership")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local unsent = require("unsent")

local args, now = shard.args, shard.now
local MOST_QUEUES, MOST_BATCHES = 20, 200

local function append(list, values)
  local length = #list
  for i = 1, #values do
    list[length + i] = values[i]
  end
end

-- The queues share the limit, so that one tenant's burst holds back no other's jobs.
local function find_due_ids()
  local ids, queues = {}, commands.up_to(redis_keys.NEXT_DUE, now, MOST_QUEUES)
  for _, queue_id in ipairs(queues) do
    local left = math.ceil(args.limit / #queues)
    for _, second in ipairs(commands.up_to(redis_keys.buckets(queue_id), math.floor(now / 1000), left)) do
      local due = commands.up_to(redis_keys.bucket(queue_id, second), now, left)
      append(ids, due)
      left = left - #due
      if left == 0 then break end
    end
  end
  return ids
end

local function move_due_jobs()
  local batch = job_groups.load_across_priorities(find_due_ids())
  holders.read_keys_of(batch)
  for _, job in ipairs(batch) do
    -- An earlier job of this batch may have replaced it.
    if job.status == statuses.SCHEDULED then overlap.fall_due(job) end
  end
  changes.are_towards_a_start = true
  changes.write()
end

-- Returns the ids of the next batches, the ids of their jobs, whether there may be more, and whether any job is large.
local function read_unsent()
  local batch_ids, ids, weight = {}, {}, 0
  local entries = args.after and redis.call("XRANGE", redis_keys.UNSENT, "(" .. args.after, "+", "COUNT", MOST_BATCHES)
  for _, entry in ipairs(entries or {}) do
    if weight >= unsent.FULL_WEIGHT then return batch_ids, ids, true, weight > #ids end
    local _, packed_ids, _, its_weight = unpack(entry[2])
    batch_ids[#batch_ids + 1], weight = entry[1], weight + its_weight
    append(ids, cmsgpack.unpack(packed_ids))
  end
  return batch_ids, ids, #batch_ids == MOST_BATCHES, weight > #ids
end

local function split_by_size(ids)
  local small, large = {}, {}
  for i, packed in ipairs(commands.read_many(redis_keys.STATES, ids)) do
    table.insert(packed and flags.has(jobs.decode(ids[i], packed), flags.LARGE) and large or small, ids[i])
  end
  return small, large
end

local function are_few_bytes(ids)
  local bytes = 0
  for _, id in ipairs(ids) do
    bytes = bytes + bodies.size_of(id)
  end
  return bytes <= bodies.MOST_BYTES / 2
end

-- Returns the ids that it read, their bodies, and the ids that are left.
local function read_bodies(ids, is_any_large)
  local left = {}
  if is_any_large then
    ids, left = split_by_size(ids)
  end
  local found = bodies.read_small(ids)
  if #found < #ids then
    append(left, { unpack(ids, #found + 1) })
    return { unpack(ids, 1, #found) }, found, left
  elseif are_few_bytes(left) then
    append(found, commands.read_many(redis_keys.BODIES, left))
    append(ids, left)
    return ids, found, {}
  end
  return ids, found, left
end

if ownership.owner("dispatcher") ~= args.owner then return shard.reply(false) end
commands.write_many("XDEL", redis_keys.UNSENT, args.confirmed)
move_due_jobs()
local batch_ids, unsent_ids, has_more, is_any_large = read_unsent()
local ids, their_bodies, left = read_bodies(unsent_ids, is_any_large)
local next_due = commands.lowest_score(redis_keys.NEXT_DUE) or false
return shard.reply({
  batch_ids,
  ids,
  commands.read_many(redis_keys.STATES, ids),
  their_bodies,
  has_more and now or next_due,
  next_due and next_due <= now,
  left,
})
