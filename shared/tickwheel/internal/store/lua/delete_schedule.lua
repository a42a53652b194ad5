#!lua flags=allow-oom
-- Delete a schedule and take back its unstarted jobs. The tombstone stops a planner that froze half way through
-- creating it from writing it later.
-- args: id, event, mark?; only_if_absent, to do no more than rule out an id that was never written.
-- Returns "deleted", "absent", "present" or "replay".
-- include: voiding, marks
local TOMBSTONE_MS = 24 * 3600 * 1000
local id = args.id
local exists = call("HEXISTS", PLANS, id) == 1
if exists and args.only_if_absent then return reply("present") end
if is_replay(args.mark) then return reply("replay") end
advance_mark(args.mark)
call("SET", key_of.tombstone(id), 1, "PX", TOMBSTONE_MS)
if not exists then return reply("absent") end

local plan = load_plan(id)
check_epochs()
void_jobs(id, { cursor = now, made = 0 }, is_unstarted, { reason = "its schedule was deleted before it started" })
for _, job in ipairs(load_jobs(call("SMEMBERS", key_of.returned(id)))) do
  end_job(job, CANCELLED, { reason = "its schedule was deleted before it started" })
end
local kept = call("HGET", KEPT, id)
if kept then forget(load_job(kept)) end
if plan then
  call("ZREM", schedule_index(plan), id)
  call("ZREM", key_of.owned(tenant_of(plan.lane), plan.owner), id)
end
for _, hash in ipairs({ PLANS, SPECS, DAMAGED, WAITER, KEPT }) do call("HDEL", hash, id) end
call("ZREM", PLANNING, id)
call("UNLINK", key_of.history(id))
emit(false, args.event[1], args.event[2])
return commit("deleted")
