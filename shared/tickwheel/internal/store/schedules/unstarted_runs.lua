#!lua flags=no-writes
-- Find schedules' jobs that have not started.
-- args: either ids, of schedules, for the jobs in their histories or returned to them;
--       or queue_id, index and cursor, for one step through an index, which also has those too old for a history.
-- Returns { the next cursor, jobs }, each job as { id, state }.
local commands = require("commands")
local history = require("history")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local args = shard.args
local found = {}

local function note_unstarted(candidates)
  for _, job in ipairs(candidates) do
    if job and jobs.is_unstarted(job) and job_rules.of(job).schedule ~= "" then
      found[#found + 1] = { job.id, jobs.encode(job) }
    end
  end
end

if args.ids then
  for _, id in ipairs(args.ids) do
    note_unstarted(history.recent_jobs(id))
    note_unstarted(history.returned_jobs(id))
  end
  return shard.reply({ "0", found })
end

local cursor, ids = commands.scan("ZSCAN", redis_keys.index(args.index, args.queue_id), args.cursor, 1000)
note_unstarted(jobs.load_many(ids))
return shard.reply({ cursor, found })
