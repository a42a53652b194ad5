#!lua flags=no-writes
-- Of some jobs, find those that finished after a time, and that no other job may be waiting for.
-- args: ids, after.
-- Returns their ids.
local copies = require("journal_copies")
local jobs = require("jobs")
local shard = require("shard")

local found = {}
for _, job in ipairs(jobs.load_many(shard.args.ids)) do
  if job and not copies.is_kept(job) and job.at > shard.args.after then found[#found + 1] = job.id end
end
return shard.reply(found)
