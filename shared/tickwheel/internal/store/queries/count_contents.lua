#!lua flags=no-writes
-- Count what some queues hold.
-- args: queue_ids.
-- Returns for each { unfinished jobs, ended jobs, schedules }.
local queue_contents = require("queue_contents")
local shard = require("shard")

local counts = {}
for i, queue_id in ipairs(shard.args.queue_ids) do
  local unfinished, ended = queue_contents.count_jobs(queue_id)
  counts[i] = { unfinished, ended, queue_contents.count_schedules(queue_id) }
end
return shard.reply(counts)
