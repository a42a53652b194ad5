-- Suspending a job until a time, a signal or its children, and waking it. A wait is known by its field in the job's
-- hash of waits, which is its kind, a colon and its name; ../workflows/README.md lists the fields.
local attempts = require("attempts")
local changes = require("changes")
local flags = require("flags")
local job_rules = require("job_rules")
local key_lines = require("key_lines")
local redis_keys = require("redis_keys")
local reordering = require("reordering")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")
local workflows = require("workflows")

local waits = {}

local NEVER = math.huge
-- This time, long past, is the end of a wait whose result has become a step.
waits.OVER = 1

-- Count something new against a job's limit on waits and signals. Returns whether there was room.
function waits.take_room(job, what, amount, most)
  local key = redis_keys.waits(job.id)
  if (tonumber(redis.call("HGET", key, what)) or 0) + amount > most then return false end
  redis.call("HINCRBY", key, what, amount)
  flags.set(job, flags.HAS_WAITS)
  changes.save(job)
  return true
end

-- When a wait is over, as far as can be told now.
function waits.ends_at(job, field)
  local key, kind, name = redis_keys.waits(job.id), string.match(field, "^(%a+):(.*)")
  local stored = redis.call("HGET", key, field)
  if not stored then return shard.now end
  if kind == "children" then
    local children = workflows.load(stored)
    return children and children.status == workflows.RUNNING and NEVER or shard.now
  end
  if kind == "signal" and redis.call("HEXISTS", key, "sent:" .. name) == 1 then return shard.now end
  return stored == "0" and NEVER or tonumber(stored)
end

-- End an attempt that cannot go on until one of `outcome.waits` is over. They are looked at again here, since a signal
-- or a child's ending may have come while the attempt was still running.
function waits.suspend(job, outcome)
  if not attempts.close(job, "suspended", outcome.details) then return end
  local due = NEVER
  for _, field in ipairs(outcome.waits) do
    due = math.min(due, waits.ends_at(job, field))
  end
  redis.call("HSET", redis_keys.waits(job.id), "awaited", cmsgpack.pack(outcome.waits))
  flags.set(job, flags.SUSPENDED + flags.HAS_WAITS)
  if due < NEVER then return wheel.add_again(job, math.max(due, shard.now)) end
  if job_rules.of(job).overlap ~= job_rules.ORDERED then key_lines.release(job) end
  changes.move(job, statuses.BLOCKED, shard.now)
end

local function is_asleep(job)
  local has_time_left = job.status == statuses.SCHEDULED and job.due > shard.now
  return flags.has(job, flags.SUSPENDED) and (has_time_left or job.status == statuses.BLOCKED)
end

-- Wake a job, if it is suspended for this wait.
function waits.wake(job, field)
  local packed = is_asleep(job) and redis.call("HGET", redis_keys.waits(job.id), "awaited")
  for _, awaited in ipairs(packed and cmsgpack.unpack(packed) or {}) do
    if awaited == field then return reordering.move_to(job, shard.now) end
  end
end

return waits
