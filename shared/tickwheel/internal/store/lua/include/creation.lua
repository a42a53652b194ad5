-- Creating jobs.
-- include: wheel, ids
local LARGE_BYTES = 8192
local new_bodies, new_lanes = {}, {}

local function create_job(id, lane, kind, rules, body, first_due, due, flags)
  local job = {
    id = id, status = GONE, flags = #body > LARGE_BYTES and flags + LARGE or flags, dispatch = 0, attempt = 0,
    retries = 0, lost = 0, due = due, first_due = first_due, started = 0, at = 0, lease = "", worker = "", lane = lane,
    type = kind, rules = rules,
  }
  local n = #new_bodies
  loaded[id], new_bodies[n + 1], new_bodies[n + 2], new_lanes[lane] = job, id, body, true
  put_in_wheel(job, due)
  if rules ~= "" then
    rules = rules_of(job)
    if rules.expires > 0 then call("ZADD", EXPIRING, rules.expires, id) end
    if rules.sla >= 0 then call("ZADD", DEADLINES, first_due + rules.sla, id) end
  end
  return job
end

-- As create_job, for a submit: a job like the `last` one becomes its twin.
local function create_job_after(last, id, lane, kind, rules, body, first_due, due)
  local is_alike = last and last.first_due == first_due and last.lane == lane and last.type == kind
  if not (is_alike and rules == "" and last.rules == "" and #body <= LARGE_BYTES and can_have_twins(last)) then
    return create_job(id, lane, kind, rules, body, first_due, due, 0)
  end
  local n = #new_bodies
  last[#last + 1], new_bodies[n + 1], new_bodies[n + 2] = id, id, body
  return last
end

local function commit_new_jobs(value)
  call_with("HSET", BODIES, new_bodies)
  for lane in pairs(new_lanes) do call("SADD", LANES, lane) end
  return commit(value)
end
