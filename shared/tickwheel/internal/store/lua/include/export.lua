-- Reading jobs whole, for a backup. A script stops once it is full, and its caller asks again for the rest.
-- include: state
local MOST_ITEMS, MOST_BYTES = 1000, 4 * 1024 * 1024
local items, bytes = 0, 0

local function has_read_enough() return items >= MOST_ITEMS or bytes >= MOST_BYTES end

local function weigh(values)
  items = items + 1
  for _, value in ipairs(values) do bytes = bytes + #value end
  return values
end

local function is_backed_up(job) return job and (job.status == DEAD or not ENDED[job.status]) end

local function read_marker(digest)
  local packed = digest ~= "" and call("GET", key_of.idempotency(digest))
  return packed and cmsgpack.unpack(packed)
end

-- { id, state, body }, log, steps, its place in line, whether its SLA is still open, until when its marker lasts.
local function export_job(job)
  local rules, has_extras = rules_of(job), has(job, HAS_EXTRAS)
  local marker = read_marker(rules.marker)
  return {
    weigh({ job.id, encode(job), call("HGET", BODIES, job.id) }),
    has_extras and weigh(call("LRANGE", key_of.log(job.id), 0, -1)) or {},
    has_extras and weigh(call("HGETALL", key_of.steps(job.id))) or {},
    has(job, IN_LINE) and tonumber(call("ZSCORE", key_of.line(tenant_of(job.lane), rules.key), job.id)) or false,
    rules.sla >= 0 and call("ZSCORE", DEADLINES, job.id) ~= false,
    marker and marker.id == job.id and marker.keep_until or false,
  }
end
