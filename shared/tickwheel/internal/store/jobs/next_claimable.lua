#!lua flags=no-writes
-- Say when an HTTP worker, which takes jobs of any type, could next claim one.
-- args: queue_ids. Many cost little, as long as most have nothing.
-- Returns a list of { queue id, the due time of its first pending or parked job }, which may be still to come.
local commands = require("commands")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")

local queue_ids = shard.args.queue_ids
local CHECKED_AT_ONCE = 50

local function has_any_jobs(first, last)
  local keys = {}
  for i = first, last do
    keys[#keys + 1] = redis_keys.index("pending", queue_ids[i])
    keys[#keys + 1] = redis_keys.parked_kinds(queue_ids[i])
  end
  return redis.call("EXISTS", unpack(keys)) > 0
end

local function first_due(queue_id)
  local due = commands.lowest_score(redis_keys.index("pending", queue_id))
  for _, set in ipairs(parking.sets_for(queue_id, nil, true)) do
    due = math.min(due or math.huge, commands.lowest_score(set.key))
  end
  return due and redis.call("HGET", redis_keys.QUEUE_MODES, queue_id) ~= "paused" and due
end

local found = {}
for first = 1, #queue_ids, CHECKED_AT_ONCE do
  local last = math.min(first + CHECKED_AT_ONCE - 1, #queue_ids)
  if has_any_jobs(first, last) then
    for i = first, last do
      local due = first_due(queue_ids[i])
      if due then found[#found + 1] = { queue_ids[i], due } end
    end
  end
end
return shard.reply(found)
