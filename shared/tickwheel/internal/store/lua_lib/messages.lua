-- Messages to a job or workflow that may be on another shard. One is stored by the script that causes it, in a stream for
-- the shard that it goes to. Those between two shards are acted on once each, in order. inbox.lua lists their kinds.
local changes = require("changes")
local job_ids = require("job_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

-- A message's `weight` is about how many jobs it may touch, or its kilobytes. It is 1 unless it says otherwise.
local messages = { FULL_WEIGHT = 500 }

-- For each shard, this has its messages and the place of the first that has not been taken.
local unsent = {}

-- `message.to` is the id of a job or workflow.
function messages.send(message)
  local target = job_ids.shard_of(message.to)
  unsent[target] = unsent[target] or { first = 1 }
  table.insert(unsent[target], message)
end

function messages.weigh(text) return text and 1 + math.floor(#text / 2048) or nil end

function messages.are_any_for(target) return unsent[target] ~= nil end

-- Take back the oldest message that this script has sent to a shard, or return nil.
function messages.take(target)
  local queue = unsent[target]
  local message = queue and queue[queue.first]
  if message then queue.first = queue.first + 1 end
  return message
end

local function store(target)
  local batch, weight = {}, 0
  while weight < messages.FULL_WEIGHT do
    local message = messages.take(target)
    if not message then break end
    batch[#batch + 1], weight = message, weight + (message.weight or 1)
  end
  if weight == 0 then return false end
  redis.call("XADD", redis_keys.messages(target), "*", "messages", cmsgpack.pack(batch), "weight", weight)
  return true
end

changes.also_write(function()
  for target in pairs(unsent) do
    while store(target) do
      redis.call("SADD", redis_keys.MESSAGE_TARGETS, target)
      messages.were_stored = true
    end
  end
  if messages.were_stored then shard.wake("messages") end
end)

return messages
