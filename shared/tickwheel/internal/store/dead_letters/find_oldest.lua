#!lua flags=no-writes
-- Find a tenant's oldest dead letters.
-- args: tenant, limit.
-- Returns a list of { when it ended, id }, oldest first.
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local function is_older(a, b) return a[1] < b[1] or (a[1] == b[1] and a[2] < b[2]) end

-- The oldest `limit` of a sorted list and of a reply of ZRANGE.
local function merge(rows, flat)
  local merged, i, j = {}, 1, 1
  while #merged < args.limit and (rows[i] or flat[j]) do
    local other = flat[j] and { tonumber(flat[j + 1]), flat[j] }
    if rows[i] and (not other or is_older(rows[i], other)) then
      merged[#merged + 1], i = rows[i], i + 1
    else
      merged[#merged + 1], j = other, j + 2
    end
  end
  return merged
end

local oldest = {}
for _, queue_id in ipairs(redis.call("SMEMBERS", redis_keys.QUEUE_IDS)) do
  if queue_ids.tenant_of(queue_id) == args.tenant then
    local key, latest = redis_keys.index("dead", queue_id), #oldest == args.limit and oldest[#oldest][1] or "+inf"
    local flat = redis.call("ZRANGE", key, 0, latest, "BYSCORE", "LIMIT", 0, args.limit, "WITHSCORES")
    if #flat > 0 then oldest = merge(oldest, flat) end
  end
end
return shard.reply(oldest)
