#!lua flags=no-writes
-- Read a page of a tenant's workflows, newest first.
-- args: tenant, statuses, count; after?, the { time, id } beyond which to start.
-- Returns for each status a flat list of id and time.
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, after = shard.args, shard.args.after

local function page(key)
  local first = after and redis.call("ZCOUNT", key, "(" .. string.format("%.0f", after[1]), "+inf") or 0
  -- A shard makes only so many workflows in one millisecond.
  for _, id in ipairs(after and redis.call("ZRANGE", key, after[1], after[1], "BYSCORE") or {}) do
    if id >= after[2] then first = first + 1 end
  end
  return redis.call("ZRANGE", key, first, first + args.count - 1, "REV", "WITHSCORES")
end

local found = {}
for i, status in ipairs(args.statuses) do
  found[i] = page(redis_keys.workflow_list(args.tenant, status))
end
return shard.reply(found)
