#!lua
-- Make a job that has yet to start wait for other jobs too.
-- args: tenant, id, ids, mode?, most.
-- Returns how many of them are new; or "missing", "started", "unfit" or "too_many".
local bodies = require("bodies")
local changes = require("changes")
local creation = require("creation")
local dependencies = require("dependencies")
local flags = require("flags")
local job_rules = require("job_rules")
local jobs = require("jobs")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local reordering = require("reordering")
local shard = require("shard")

local args = shard.args

local job = jobs.load(args.id)
if not job or queue_ids.tenant_of(job.queue_id) ~= args.tenant then return shard.reply("missing") end
if not jobs.is_unstarted(job) then return shard.reply("started") end
local rules = job_rules.of(job)
if rules.schedule ~= "" or rules.overlap == job_rules.DEBOUNCE then return shard.reply("unfit") end

local own, is_known = dependencies.read(job), {}
local before = #own.ids
for _, id in ipairs(own.ids) do
  is_known[id] = true
end
for _, id in ipairs(args.ids) do
  if not is_known[id] then own.ids[#own.ids + 1] = id end
end
if #own.ids > args.most then return shard.reply("too_many") end
own.mode = args.mode or own.mode

if before == 0 then
  creation.set_body(job, bodies.with_field(redis.call("HGET", redis_keys.BODIES, job.id), "results_from", "jobs"))
end
redis.call("ZREM", redis_keys.DEADLINES, job.id)
flags.set(job, flags.HAS_DEPENDENCIES)
reordering.move_to(job, job.due)
dependencies.watch(job, own)
return changes.commit(#own.ids - before)
