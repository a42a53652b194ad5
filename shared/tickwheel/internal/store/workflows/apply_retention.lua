#!lua flags=allow-oom
-- Delete ended workflows that are too old or too many; or with `tenant`, a batch of all that tenant's.
-- args: limit; tenant, or else keep_ms, keep_dead_ms, and keep_members, this shard's share of the cap.
-- Returns how many it deleted.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")
local workflow_lists = require("workflow_lists")
local workflows = require("workflows")

local args, count = shard.args, 0

local function delete(id)
  workflow_lists.delete(workflows.load(id))
  count = count + 1
end

local function retire(retention, keep_ms)
  while count < args.limit do
    local oldest = redis.call("ZRANGE", redis_keys.ended_workflows(retention), 0, 1, "WITHSCORES")
    local are_too_many = oldest[3] and commands.read_number(redis_keys.KEPT_MEMBERS, retention) > args.keep_members
    if not (are_too_many or (oldest[1] and tonumber(oldest[2]) <= shard.now - keep_ms)) then return end
    delete(oldest[1])
  end
end

if args.tenant then
  for _, status in ipairs({ workflows.RUNNING, "completed", "failed", "cancelled" }) do
    for _, id in ipairs(commands.up_to(redis_keys.workflow_list(args.tenant, status), "+inf", args.limit)) do
      delete(id)
    end
  end
else
  retire("finished", args.keep_ms)
  retire("failed", args.keep_dead_ms)
end
return shard.reply(count)
