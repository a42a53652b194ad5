#!lua flags=no-writes
-- Say which queues have jobs to rescue: parked ones, or ones of priority 0 that have been pending for too long.
-- args: due_by, a map from queue id to claim_direct.lua's due_by; types?; may_take_quarantined.
-- Returns { a list of { queue id, the due time of its oldest such job }, the queues that have prioritized jobs }.
local commands = require("commands")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

local found, prioritized = {}, {}

local function look_at(queue_id, due_by)
  local due = commands.lowest_score(redis_keys.index("pending", queue_id))
  if due and due > math.min(due_by, now) then due = nil end
  for _, set in ipairs(parking.sets_for(queue_id, args.types, args.may_take_quarantined)) do
    due = math.min(due or now, parking.first_due(set))
  end
  if due and redis.call("HGET", redis_keys.QUEUE_MODES, queue_id) ~= "paused" then
    found[#found + 1] = { queue_id, due }
  end
  if redis.call("EXISTS", redis_keys.ranked(queue_id)) == 1 then prioritized[#prioritized + 1] = queue_id end
end

for queue_id, due_by in pairs(args.due_by) do
  local pending, parked = redis_keys.index("pending", queue_id), redis_keys.parked_kinds(queue_id)
  if redis.call("EXISTS", pending, parked, redis_keys.ranked(queue_id)) > 0 then look_at(queue_id, due_by) end
end
return shard.reply({ found, prioritized })
