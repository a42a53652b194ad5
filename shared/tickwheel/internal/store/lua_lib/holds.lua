-- Holding a job back from the wheel until other jobs have ended. Its workflow may hold it, and so may dependencies of
-- its own; wheel.lua takes it once neither does.
local changes = require("changes")
local creation = require("creation")
local flags = require("flags")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")

local holds = {}

-- Lift one of a job's holds. Its lateness and its SLA count from when it may start.
function holds.lift(job, flag)
  if not flags.has(job, flag) or job.status ~= statuses.BLOCKED then return end
  flags.clear(job, flag)
  changes.save(job)
  if flags.has(job, flags.HELD) then return end
  wheel.add(job, math.max(job.due, shard.now))
  if job.attempt > 0 then return end
  job.first_due = job.due
  creation.watch_deadlines(job)
end

return holds
