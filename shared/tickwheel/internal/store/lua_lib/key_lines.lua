-- The line of jobs that want a key, and handing the key to whoever is at its front.
--
-- A job that may have to wait joins the line as it enters the wheel, not as it falls due. The wheels of different
-- queues are drained in no fixed order, and this keeps the line's order whatever that order is.
local flags = require("flags")
local holders = require("holders")
local job_rules = require("job_rules")
local jobs = require("jobs")
local pending = require("pending")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

-- A place in line is a due time, or FRONT for a job that replaces the holder.
-- `new_holders` lists the jobs that this script has given a key.
local key_lines = { FRONT = 0, new_holders = {} }

-- The places of negative priorities lie beyond this, which is after every time that a job can be due.
key_lines.LOW = 2 ^ 48

function key_lines.of(key) return redis_keys.line(key.tenant, key.name) end

function key_lines.join(job, place)
  redis.call("ZADD", redis_keys.line(queue_ids.tenant_of(job.queue_id), job_rules.of(job).key), place, job.id)
  flags.set(job, flags.IN_LINE)
end

-- Move a job that is due to the place of its priority. `ordered` and `replace` decide the order themselves.
function key_lines.place_by_priority(job)
  local rules = job_rules.of(job)
  if rules.overlap == job_rules.ORDERED or rules.overlap == job_rules.REPLACE then return end
  key_lines.join(job, require("ranks").of(job, job.due) + (rules.priority < 0 and key_lines.LOW or 0))
end

local function first_in(line)
  local id = redis.call("ZRANGE", line, "0", "0")[1]
  local job = id and jobs.load(id)
  if not job or job.due <= shard.now then return job end
  -- A job that is not yet due must not hold up those of negative priority.
  id = redis.call("ZRANGE", line, key_lines.LOW, "+inf", "BYSCORE", "LIMIT", 0, 1)[1]
  return id and jobs.load(id) or job
end

-- Give the key to a job, which can then be claimed.
function key_lines.give(key, job)
  holders.add(key, job)
  pending.add(job)
  key_lines.new_holders[#key_lines.new_holders + 1] = job
end

-- Give the key to the jobs at the front of its line, for as long as they are due and there is room.
function key_lines.advance(key)
  while not holders.is_full(key, math.huge) do
    local line = key_lines.of(key)
    local job = first_in(line)
    if not job or job.status ~= statuses.WAITING or holders.is_full(key, job_rules.of(job).limit) then return end
    redis.call("ZREM", line, job.id)
    flags.clear(job, flags.IN_LINE)
    key_lines.give(key, job)
  end
end

-- Give up the key, or the place in its line, without letting anyone in yet. Returns the key.
function key_lines.leave(job)
  local key = holders.key_of(job)
  if flags.has(job, flags.IN_LINE) then redis.call("ZREM", key_lines.of(key), job.id) end
  if flags.has(job, flags.HOLDS_KEY) then holders.remove(key, job) end
  flags.clear(job, flags.IN_LINE)
  return key
end

-- Give up the key, or the place in its line, and let in whoever is next.
function key_lines.release(job)
  if flags.has(job, flags.HOLDS_KEY + flags.IN_LINE) then key_lines.advance(key_lines.leave(job)) end
end

return key_lines
