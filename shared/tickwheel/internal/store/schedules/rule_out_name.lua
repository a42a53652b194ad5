#!lua flags=allow-oom
-- Unless a schedule has a name, make sure that no rename which is already under way can give it that name.
-- args: id, name.
-- Returns "ruled out"; "present" if it has the name, or is too damaged to tell; or "absent" if there is no such schedule.
local plans = require("plans")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

if redis.call("HEXISTS", redis_keys.PLANS, args.id) == 0 then return shard.reply("absent") end
local plan = plans.load(args.id)
if not plan or plan.name == args.name then return shard.reply("present") end
plan.version = plan.version + 1
plans.store(args.id, plan)
return shard.reply("ruled out")
