#!lua flags=allow-oom
-- Read the result of a job's step, having first recorded `result` if that is given and the step has none.
-- args: id, lease, name, result?; most_bytes, which the job's steps may take before no further one starts.
-- Returns false if the attempt has lost its lease; "full"; or else { the recorded result, or false }.
local changes = require("changes")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local steps = require("steps")

local args = shard.args

local job = jobs.load(args.id)
if not jobs.holds_lease(job, args.lease) then return shard.reply(false) end
local recorded = redis.call("HGET", redis_keys.steps(job.id), args.name)
if recorded then return shard.reply({ recorded }) end

local size = steps.size_of(job)
-- Steps that had started before the limit was reached have done their work, so they get as much room again.
if size and size >= args.most_bytes * (args.result and 2 or 1) then return shard.reply("full") end
if not args.result then return shard.reply({ false }) end
steps.record(job, args.name, args.result, size)
return changes.commit({ args.result })
