-- Events for the audit log. They enter the outbox in the script that causes them, so none is lost or invented.
-- A stored event is four values: its name, the job's id, the job's packed state, and details. The event of a job group
-- has a list of ids.
local redis_keys = require("redis_keys")
local shard = require("shard")

local events = {}

-- The relay must be able to send a batch whole.
local VALUES_IN_A_BATCH = 4000
local values, count = {}, 0

-- `job` is false for an event that concerns no job.
function events.add(job, name, details)
  local length, ids = #values, job and job.id or ""
  if job and job.group then ids = { job.id, unpack(job.group) } end
  values[length + 1], values[length + 2], values[length + 3], values[length + 4] = name, ids, job, details or false
  count = count + (job and job.group and #ids or 1)
end

-- Call `visit` with the name, job and details of each event so far.
function events.each(visit)
  for i = 1, #values, 4 do
    visit(values[i], values[i + 2], values[i + 3])
  end
end

-- Whatever makes jobs asks this first. The jobs that exist go on adding their events.
function events.is_outbox_full(limit) return (tonumber(redis.call("HGET", redis_keys.META, "outbox")) or 0) >= limit end

-- `state_of(job)` packs a job as the script has left it. It is needed only if some event concerns a job.
function events.write(state_of)
  if count == 0 then return end
  for i = 3, #values, 4 do
    values[i] = values[i] and state_of(values[i]) or ""
  end
  for first = 1, #values, VALUES_IN_A_BATCH do
    local last = math.min(first + VALUES_IN_A_BATCH - 1, #values)
    local batch = #values <= VALUES_IN_A_BATCH and values or { unpack(values, first, last) }
    redis.call("XADD", redis_keys.OUTBOX, "*", "events", cmsgpack.pack({ shard.now, batch }))
  end
  redis.call("HINCRBY", redis_keys.META, "outbox", count)
end

return events
