#!lua flags=allow-oom
-- Delete a schedule and take back its unstarted jobs. A tombstone stays for a day, so that a planner that froze half
-- way through creating the schedule cannot write it later.
-- args: id, event, intake_position?; only_if_absent, to do no more than rule out an id that was never written.
-- Returns "deleted", "absent", "present" or "replay".
local changes = require("changes")
local deletion = require("deletion")
local endings = require("endings")
local epochs = require("epochs")
local events = require("events")
local intake_offsets = require("intake_offsets")
local jobs = require("jobs")
local occurrences = require("occurrences")
local plans = require("plans")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args, id = shard.args, shard.args.id
local TOMBSTONE_MS = 24 * 3600 * 1000

local function take_back_jobs()
  local details = { reason = "its schedule was deleted before it started" }
  epochs.doubt_all_jobs()
  occurrences.take_back(id, { cursor = shard.now, made = 0 }, shard.now, jobs.is_unstarted, details)
  for _, job in ipairs(jobs.load_many(redis.call("SMEMBERS", redis_keys.returned(id)))) do
    endings.end_as(job, statuses.CANCELLED, details)
  end
  local kept_id = redis.call("HGET", redis_keys.KEPT_RUNS, id)
  if kept_id then deletion.delete(jobs.load(kept_id)) end
end

local function delete_records()
  local plan = plans.load(id)
  if plan then plans.unlist(id, plan) end
  for _, name in ipairs({ "PLANS", "SPECS", "DAMAGED", "WAITING_RUNS", "KEPT_RUNS" }) do
    redis.call("HDEL", redis_keys[name], id)
  end
  redis.call("ZREM", redis_keys.PLANNING, id)
  redis.call("UNLINK", redis_keys.history(id))
  shard.note_change("schedule", id)
end

local exists = redis.call("HEXISTS", redis_keys.PLANS, id) == 1
if exists and args.only_if_absent then return shard.reply("present") end
if intake_offsets.is_replay(args.intake_position) then return shard.reply("replay") end
intake_offsets.advance(args.intake_position)
redis.call("SET", redis_keys.tombstone(id), 1, "PX", TOMBSTONE_MS)
if not exists then return shard.reply("absent") end
take_back_jobs()
delete_records()
events.add(false, unpack(args.event))
return changes.commit("deleted")
