#!lua flags=allow-oom
-- Decide that an HTTP worker's attempt has failed, however it goes on to end. The job keeps its lease and key for now,
-- since the worker may still be running it.
-- args: id, lease; outcome, a failure as finish.lua takes it.
local changes = require("changes")
local flags = require("flags")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local job = jobs.load(args.id)
if jobs.holds_lease(job, args.lease) and not flags.has(job, flags.TIMED_OUT) then
  redis.call("HSET", redis_keys.TIMEOUTS, job.id, cmsgpack.pack(args.outcome))
  flags.set(job, flags.TIMED_OUT)
  changes.save(job)
end
return changes.commit(true)
