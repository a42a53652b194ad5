#!lua flags=no-writes
-- Say where to start looking for jobs that may have moved to Kafka.
-- args: ids and their chains, side by side.
-- Returns for each the link of its chain, or false if the job is in Redis.
local jobs = require("jobs")
local moved = require("moved")
local shard = require("shard")

local links = {}
for i, job in ipairs(jobs.load_many(shard.args.ids)) do
  links[i] = not job and moved.link(shard.args.chains[i])
end
return shard.reply(links)
