#!lua flags=no-writes
-- Say how long the latest completed runs of some schedules took.
-- args: ids; count, the runs wanted of each; rows, how far back in its history to look.
-- Returns for each schedule a list of milliseconds.
local history = require("history")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

local function duration_of(row)
  if history.is_job_row(row) then
    local job = jobs.load(row)
    return job and job.status == statuses.COMPLETED and math.abs(job.at) - job.started
  end
  local _, status, _, started, ended = unpack(cmsgpack.unpack(row))
  return status == statuses.COMPLETED and ended - started
end

local found = {}
for i, id in ipairs(args.ids) do
  local rows = redis.call("ZRANGE", redis_keys.history(id), shard.now, "-inf", "BYSCORE", "REV", "LIMIT", 0, args.rows)
  local durations = {}
  for _, row in ipairs(rows) do
    durations[#durations + 1] = duration_of(row) or nil
    if #durations == args.count then break end
  end
  found[i] = durations
end
return shard.reply(found)
