#!lua flags=no-writes
-- Read schedules, stopping after a few megabytes.
-- args: either ids, or limit for those that need planning;
--       progress, to add what the API shows of each.
-- Returns { rows, when planning is next needed or false }. A row is { id, plan, spec, whether any job has been
-- returned to it, progress }, and progress is { damage, how many runs are in the future, the latest that is not }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args, now = shard.args, shard.now
local MOST_BYTES = 4 * 1024 * 1024

local function progress_of(id)
  local key = redis_keys.history(id)
  local latest = redis.call("ZRANGE", key, now, "-inf", "BYSCORE", "REV", "LIMIT", 0, 1, "WITHSCORES")
  return {
    redis.call("HGET", redis_keys.DAMAGED, id),
    redis.call("ZCOUNT", key, now + 1, "+inf"),
    tonumber(latest[2]) or false,
  }
end

local rows, bytes = {}, 0
for i, id in ipairs(args.ids or commands.up_to(redis_keys.PLANNING, now, args.limit)) do
  if bytes > MOST_BYTES then break end
  local plan, spec = redis.call("HGET", redis_keys.PLANS, id), redis.call("HGET", redis_keys.SPECS, id)
  local has_returned = redis.call("EXISTS", redis_keys.returned(id)) == 1
  rows[i] = { id, plan, spec, has_returned, args.progress and progress_of(id) or false }
  bytes = bytes + #(spec or "")
end
return shard.reply({ rows, commands.lowest_score(redis_keys.PLANNING) or false })
