#!lua flags=no-writes
-- Say in which queues claim_direct.lua would find work.
-- args: due_by, a map from queue id to that script's due_by; types?; may_take_quarantined;
--       with_early, to count every pending job, even one that is not due yet.
-- Returns a list of { queue id, the due time of its oldest such job }.
local commands = require("commands")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now

local found = {}
for queue_id, due_by in pairs(args.due_by) do
  local due = commands.lowest_score(redis_keys.index("pending", queue_id))
  if due and not args.with_early and due > math.min(due_by, now) then due = nil end
  for _, set in ipairs(parking.sets_for(queue_id, args.types, args.may_take_quarantined)) do
    due = math.min(due or now, commands.lowest_score(set.key))
  end
  if due and redis.call("HGET", redis_keys.QUEUE_MODES, queue_id) ~= "paused" then
    found[#found + 1] = { queue_id, due }
  end
end
return shard.reply(found)
