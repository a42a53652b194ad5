-- What a job does about its key as it falls due.
-- include: obstacles
local FRONT = 0 -- the place in line of a job that replaces the holder
local STALLED_MS = 60000

local function wait_in_line(key, job)
  move(job, WAITING, job.due)
  admit(key)
  if job.status == WAITING then clear(job, MAY_MISFIRE) end
end

local function skip(key, job, cause, verb)
  end_job(job, SKIPPED, { reason = "job " .. cause .. verb .. " its key '" .. key.name .. "'", caused_by = cause })
end

-- Under misfire `latest`, an occurrence takes the place of an earlier one that never started.
local function supersede(key, job)
  for _, holder in ipairs(holders_of(key)) do
    local earlier = load_job(holder.id)
    local is_stale = earlier.attempt == 0 and has(earlier, OCCURRENCE) and not has(earlier, CATCH_UP)
    if is_stale and rules_of(earlier).schedule == rules_of(job).schedule and earlier.due < job.due then
      -- It keeps the earlier one's seniority, or a long backlog could put off every occurrence in turn.
      local seniority = earlier.status == PENDING and earlier.at or earlier.due
      let_go(earlier)
      miss(earlier, { reason = "job " .. job.id .. " fell due before this one had started", caused_by = job.id })
      let_go(job)
      take_key(key, job)
      job.at = seniority
      return true
    end
  end
end

local function replace(key, job)
  local rivals = {}
  for _, holder in ipairs(holders_of(key)) do
    local rival = load_job(holder.id)
    if not has(rival, STOP) then rivals[#rivals + 1] = rival end
  end
  for _, id in ipairs(call("ZRANGE", line_of(key), FRONT, FRONT, "BYSCORE")) do rivals[#rivals + 1] = load_job(id) end
  local excess = #rivals + 1 - limit_of(key, rules_of(job).limit)
  join_line(job, FRONT)
  wait_in_line(key, job)
  for i = 1, excess do cancel(rivals[i], { reason = "job " .. job.id .. " replaced it", caused_by = job.id }) end
end

-- The holder that a newcomer may be skipped for. A catch-up or backfill is none, unless it has long been unable to
-- start: then the cause is an outage, which must build no pile.
local function holder_to_skip_for(key)
  for _, holder in ipairs(holders_of(key)) do
    local job = load_job(holder.id)
    local is_stalled = job.attempt == 0 and now - holder.since > STALLED_MS
    if is_stalled or not has(job, CATCH_UP) then return holder.id end
  end
end

-- Under `wait`, one occurrence of a schedule waits, and further ones are skipped.
local function wait_alone(key, job, schedule)
  local id = call("HGET", WAITER, schedule)
  local waiter = id and load_job(id)
  if waiter and waiter.status == WAITING and holder_to_skip_for(key) then
    return skip(key, job, id, " was already waiting for")
  end
  wait_in_line(key, job)
  if job.status == WAITING then call("HSET", WAITER, schedule, job.id) end
end

local function fall_due(job)
  if job.rules == "" then return make_pending(job) end
  if meets_obstacle(job) then return end
  local rules = rules_of(job)
  if rules.overlap == ALLOW or has(job, HOLDS_KEY) then return make_pending(job) end

  local key = key_for(job)
  local has_room = not is_full(key, rules.limit)
  local contends = not has_room and job.attempt == 0 and has(job, OCCURRENCE) and not has(job, CATCH_UP)
  if contends and rules.supersedes and supersede(key, job) then return end

  if has(job, IN_LINE) then
    if contends and rules.overlap == WAIT then return wait_alone(key, job, rules.schedule) end
    return wait_in_line(key, job)
  end
  if has_room then return take_key(key, job) end
  if rules.overlap == REPLACE then return replace(key, job) end
  local cause = holder_to_skip_for(key)
  if cause then return skip(key, job, cause, " held") end
  -- Catch-ups and backfills cause no skips.
  join_line(job, job.due)
  wait_in_line(key, job)
end
