#!lua
-- Add jobs of format 1 to the search index, and move the walk on.
-- args: ids, and the packed extras of their tags, side by side; cursor and next_cursor, from next_unindexed.lua.
local changes = require("changes")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local search_index = require("search_index")
local shard = require("shard")

local args = shard.args

if redis.call("GET", redis_keys.UNINDEXED) ~= args.cursor then return shard.reply(false) end
for i, job in ipairs(jobs.load_many(args.ids)) do
  if job and args.tags[i] ~= "" and not job_rules.of(job).tag_terms then
    changes.set_rules(job, job_rules.with_tags(job.rules, args.tags[i]))
  elseif job then
    search_index.add(job)
  end
end
if args.next_cursor == "0" then
  redis.call("DEL", redis_keys.UNINDEXED)
else
  redis.call("SET", redis_keys.UNINDEXED, args.next_cursor)
end
return changes.commit(true)
