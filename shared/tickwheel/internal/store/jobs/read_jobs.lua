#!lua flags=no-writes
-- Read jobs by id.
-- args: ids; entries, how many of the newest entries of each log to read; brief, to leave out bodies and results.
-- Returns for each job { state, body, result, log entries, its queue's mode, progress }, or false. It stops after
-- about a megabyte, and the caller asks again for the rest.
local bodies = require("bodies")
local flags = require("flags")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args

local function read(job)
  local has_log = flags.has(job, flags.HAS_LOG_OR_STEPS)
  return {
    jobs.encode(job),
    not args.brief and redis.call("HGET", redis_keys.BODIES, job.id),
    not args.brief and redis.call("HGET", redis_keys.RESULTS, job.id),
    has_log and redis.call("LRANGE", redis_keys.log(job.id), -args.entries, -1) or {},
    redis.call("HGET", redis_keys.QUEUE_MODES, job.queue_id),
    flags.has(job, flags.HAS_LINES) and require("log_heads").read(job.id).progress,
  }
end

local function size_of(row)
  local bytes = #(row[2] or "") + #(row[3] or "")
  for _, entry in ipairs(row[4]) do
    bytes = bytes + #entry
  end
  return bytes
end

local found, bytes = {}, 0
for i, job in ipairs(jobs.load_many(args.ids)) do
  if bytes >= bodies.MOST_BYTES then break end
  found[i] = job and read(job)
  if job then bytes = bytes + size_of(found[i]) end
end
return shard.reply(found)
