#!lua
-- Make jobs of a schedule for an operator: one trigger, or the times of a backfill.
-- args: id, version, queue_id, type, rules, keep, event, id_tail; runs, each { nominal time, body };
--       backfill, force; outbox_limit; request?, and those of lua_lib/requests.lua; count_only, to change nothing.
-- Returns "stale", "backlog" or "no_room"; or "trimmed" if a backfill reaches times that have left the history;
-- or for each run { nominal time, its job's id or false if it was left out };
-- or with count_only, unless the request is a repeat, how many jobs it would make.
local changes = require("changes")
local creation = require("creation")
local events = require("events")
local flags = require("flags")
local history = require("history")
local job_ids = require("job_ids")
local jobs = require("jobs")
local overlap = require("overlap")
local plans = require("plans")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local requests = require("requests")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args
local avoids_repeats = args.backfill and not args.force

local function is_left_out(plan, at)
  if not avoids_repeats then return false end
  -- A time that the planner has yet to reach is about to get its own job.
  if at > plan.cursor and not plan.paused then return true end
  for _, row in ipairs(history.rows_at(args.id, at)) do
    local status = history.is_job_row(row) and jobs.load(row).status or cmsgpack.unpack(row)[2]
    if status == statuses.COMPLETED or (status ~= "missed" and not statuses.has_ended(status)) then return true end
  end
  return false
end

local function count_runs(plan)
  local count = 0
  for _, run in ipairs(args.runs) do
    if not is_left_out(plan, run[1]) then count = count + 1 end
  end
  return count
end

local function make_runs(plan)
  local stem, made = job_ids.new_stem(), {}
  for place, run in ipairs(args.runs) do
    local at, body = unpack(run)
    local id = not is_left_out(plan, at) and job_ids.make(stem, place)
    if id then
      local job = creation.create(id, args, body, at, shard.now, args.backfill and flags.CATCH_UP or 0)
      redis.call("ZADD", redis_keys.history(args.id), at, id)
      plan.made = plan.made + 1
      -- A trigger meets its key at once, so that the operator learns what became of it.
      if not args.backfill then overlap.fall_due(job) end
    end
    made[place] = { at, id }
  end
  return made
end

local earlier = args.request and requests.read(args.request)
if earlier then return shard.reply(earlier) end

local tenant = queue_ids.tenant_of(args.queue_id)
if events.is_outbox_full(args.outbox_limit) then return shard.reply("backlog") end
if args.request and not requests.has_room(tenant) then return shard.reply("no_room") end

local plan = plans.load(args.id)
if not plan or plan.version ~= args.version then return shard.reply("stale") end
if avoids_repeats and args.runs[1] and args.runs[1][1] <= plan.trimmed then return shard.reply("trimmed") end
if args.count_only then return shard.reply(count_runs(plan)) end

local made = make_runs(plan)
history.trim(args.id, plan, args.keep)
plans.store(args.id, plan)
events.add(false, unpack(args.event))
if args.request then requests.remember(args.request, tenant, made) end
return changes.commit(made)
