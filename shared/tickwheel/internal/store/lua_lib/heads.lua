-- The head of a priority is the first due time among a queue's claimable jobs of that priority, on this shard.
-- Claimers compare the heads of all shards, and so take a queue's jobs in order of priority across the cluster.
local commands = require("commands")
local ranks = require("ranks")
local redis_keys = require("redis_keys")
local shard = require("shard")

local heads = {}

-- A list of { priority, due time }, highest priority first. It has 0, and the others down to the first that is due.
function heads.read(queue_id)
  local found, key, from = {}, redis_keys.ranked(queue_id), "-inf"
  repeat
    local rank = tonumber(redis.call("ZRANGE", key, from, "+inf", "BYSCORE", "LIMIT", 0, 1, "WITHSCORES")[2])
    if not rank then break end
    local priority, due = ranks.split(rank)
    found[#found + 1], from = { priority, due }, ranks.at(priority - 1, 0)
  until due <= shard.now
  local due = commands.lowest_score(redis_keys.index("pending", queue_id))
  if due then
    found[#found + 1] = { 0, due }
    table.sort(found, function(one, other) return one[1] > other[1] end)
  end
  return found
end

-- The ids of the first `most` jobs of a priority that were due by a time.
function heads.ids(queue_id, priority, due_by, most)
  local key = priority == 0 and redis_keys.index("pending", queue_id) or redis_keys.ranked(queue_id)
  return redis.call("ZRANGE", key, ranks.at(priority, 0), ranks.at(priority, due_by), "BYSCORE", "LIMIT", 0, most)
end

return heads
