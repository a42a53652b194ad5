#!lua flags=allow-oom
-- Have the id of a job or workflow published when it ends.
-- args: id, for_ms.
-- Returns false if it has ended already, or is gone.
local jobs = require("jobs")
local listeners = require("listeners")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local workflows = require("workflows")

local id = shard.args.id

local job = jobs.load(id)
local workflow = not job and workflows.load(id)
local is_open = job and not statuses.has_ended(job.status) or workflow and workflow.status == workflows.RUNNING
if not is_open then return shard.reply(false) end
redis.call("HSET", redis_keys.AWAITED, id, 1)
redis.call("PEXPIRE", redis_keys.AWAITED, shard.args.for_ms)
listeners.switch(true)
return shard.reply(true)
