#!lua flags=no-writes
-- Say what could be claimed of some queues, now or in a moment.
-- args: queue_ids, of which many cost little as long as most have nothing;
--       parked_priority?, to count parked jobs of any type as having that priority.
-- Returns a list of { queue id, its heads as lua_lib/heads.lua gives them }.
local heads = require("heads")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, queue_ids = shard.args, shard.args.queue_ids
local CHECKED_AT_ONCE = 50

local function has_any_jobs(first, last)
  local keys = {}
  for i = first, last do
    keys[#keys + 1] = redis_keys.index("pending", queue_ids[i])
    keys[#keys + 1] = redis_keys.ranked(queue_ids[i])
    keys[#keys + 1] = args.parked_priority and redis_keys.parked_kinds(queue_ids[i])
  end
  return redis.call("EXISTS", unpack(keys)) > 0
end

local function heads_of(queue_id)
  local found, parked_due = heads.read(queue_id), nil
  for _, set in ipairs(args.parked_priority and parking.sets_for(queue_id, nil, true) or {}) do
    parked_due = math.min(parked_due or math.huge, parking.first_due(set))
  end
  if parked_due then table.insert(found, 1, { args.parked_priority, parked_due }) end
  return #found > 0 and redis.call("HGET", redis_keys.QUEUE_MODES, queue_id) ~= "paused" and found
end

local found = {}
for first = 1, #queue_ids, CHECKED_AT_ONCE do
  local last = math.min(first + CHECKED_AT_ONCE - 1, #queue_ids)
  if has_any_jobs(first, last) then
    for i = first, last do
      local its_heads = heads_of(queue_ids[i])
      if its_heads then found[#found + 1] = { queue_ids[i], its_heads } end
    end
  end
end
return shard.reply(found)
