#!lua flags=allow-oom
-- Have the journal keep how these jobs end, since another job is about to depend on them.
-- args: ids.
local changes = require("changes")
local flags = require("flags")
local jobs = require("jobs")
local shard = require("shard")

for _, job in ipairs(jobs.load_many(shard.args.ids)) do
  if job and not flags.has(job, flags.HAS_WAITS) then
    flags.set(job, flags.HAS_WAITS)
    changes.save(job)
  end
end
return changes.commit(true)
