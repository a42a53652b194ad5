-- Transitions change jobs in memory; write_back then stores them with one command for each key touched.
-- A job's index follows from its status alone, so no transition can leave the two apart.
-- include: twins, outbox
local INDEX_NAMES = {
  [WAITING] = "waiting", [PARKED] = "waiting", [RETURNED] = "waiting", [PENDING] = "pending", [PROCESSING] = "leased",
  [COMPLETED] = "completed", [DEAD] = "dead", [CANCELLED] = "cancelled", [SKIPPED] = "skipped",
}
local GONE = "-"
local SAVED, MOVED = 1, 2
-- A batch for Kafka is full at this weight, which bounds both its jobs and its bytes.
local BATCH_WEIGHT, LARGE_WEIGHT = 1000, 32
local LONGEST_LOG = 5000

local changed, change_of, written, events = {}, {}, {}, {}
local indexes, indexes_of_lane = {}, {}

local function index_of(job)
  local of_lane = indexes_of_lane[job.lane]
  if not of_lane then
    of_lane = {}
    indexes_of_lane[job.lane] = of_lane
  end
  local name = INDEX_NAMES[job.status]
  local slot = name or (job.at - job.at % 1000) / 1000
  local index = of_lane[slot]
  if not index then
    index = { lane = job.lane, second = not name and slot, removed = {}, added = {}, leaving = 0, joining = 0 }
    index.key = name and key_of.index(name, job.lane) or key_of.bucket(job.lane, slot)
    of_lane[slot], indexes[#indexes + 1] = index, index
  end
  return index
end

-- Call after changing any field but `status` and `at`.
local function save(job)
  if not change_of[job] then change_of[job], changed[#changed + 1] = SAVED, job end
end

local function move(job, status, at)
  local change = change_of[job]
  if change ~= MOVED then
    change_of[job] = MOVED
    if not change then changed[#changed + 1] = job end
    if job.status ~= GONE then
      local index = index_of(job)
      index.leaving = add_ids(index.removed, index.leaving, job)
    end
  end
  job.status, job.at = status, at
end

-- For the audit log alone. `job` is false for an event that concerns none.
local function emit(job, name, details)
  local n, ids = #events, job and (job[1] and { job.id, unpack(job) } or job.id) or ""
  events[n + 1], events[n + 2], events[n + 3], events[n + 4] = name, ids, job, details or false
end

-- For the job's own history alone.
local function log(job, name, details)
  local key = key_of.log(job.id)
  local entry = cmsgpack.pack({ name, now, job.attempt, job.worker, job.started, details or false })
  if call("RPUSH", key, entry) > LONGEST_LOG then call("LPOP", key) end
  set(job, HAS_EXTRAS)
  save(job)
end

local function record(job, name, details)
  log(job, name, details)
  emit(job, name, details)
end

local function last_details(job)
  local entry = has(job, HAS_EXTRAS) and call("LINDEX", key_of.log(job.id), -1)
  return entry and cmsgpack.unpack(entry)[6] or {}
end

local function write_states()
  local states, stored, gone, batches, batch = {}, 0, {}, {}, { weight = BATCH_WEIGHT }
  local at, score
  for i = 1, #changed do
    local job = changed[i]
    local id, status, twins = job.id, job.status, #job
    if status == GONE then
      add_ids(gone, #gone, job)
    else
      local packed = encode_twins(job)
      local own = names_of_twins[job] and packed
      written[job], states[stored + 1], states[stored + 2], stored = packed, id, own and own[1] or packed, stored + 2
      for twin = 1, twins do
        states[stored + 1], states[stored + 2], stored = job[twin], own and own[twin + 1] or packed, stored + 2
      end
      if change_of[job] == MOVED then
        local index = index_of(job)
        local added, n = index.added, index.joining * 2
        -- Jobs that move together mostly share a score, and Redis would format it again for each.
        if job.at ~= at then at, score = job.at, string.format("%.0f", job.at) end
        added[n + 1], added[n + 2], index.joining = score, id, index.joining + 1 + twins
        for twin = 1, twins do added[n + twin * 2 + 1], added[n + twin * 2 + 2] = score, job[twin] end
        if status == PENDING then
          if batch.weight >= BATCH_WEIGHT then
            batch = { ids = {}, length = 0, weight = 0 }
            batches[#batches + 1] = batch
          end
          batch.length = add_ids(batch.ids, batch.length, job)
          batch.weight = batch.weight + (has(job, LARGE) and LARGE_WEIGHT or 1 + twins)
        end
      end
    end
  end
  call_with("HSET", STATES, states)
  for _, key in ipairs({ STATES, BODIES, RESULTS }) do call_with("HDEL", key, gone) end
  for _, full in ipairs(batches) do call("XADD", UNSENT, "*", "jobs", cmsgpack.pack(full.ids), "weight", full.weight) end
  return #batches > 0
end

-- Returns whether some job now leaves the wheel sooner than any did before.
local function write_indexes()
  local growth, any_joined = {}, false
  for _, index in ipairs(indexes) do
    call_with("ZREM", index.key, index.removed)
    call_with("ZADD", index.key, index.added)
    if index.second then
      growth[index.lane] = (growth[index.lane] or 0) + index.joining - index.leaving
      if index.joining > 0 then
        call("ZADD", key_of.buckets(index.lane), index.second, index.second)
        any_joined = true
      elseif call("EXISTS", index.key) == 0 then
        call("ZREM", key_of.buckets(index.lane), index.second)
      end
    end
  end
  local sooner, soonest = false, any_joined and select(2, head(DUE))
  for lane, jobs in pairs(growth) do
    local second = head(key_of.buckets(lane))
    if second then
      local _, leaves = head(key_of.bucket(lane, second))
      call("ZADD", DUE, leaves, lane)
      call("HINCRBY", WHEELED, lane, jobs)
      sooner = sooner or (any_joined and leaves < (soonest or math.huge))
    else
      call("ZREM", DUE, lane)
      call("HDEL", WHEELED, lane)
    end
  end
  return sooner
end

-- Other includes add what they have held back.
local deferred_writes = {}

-- Returns whether the dispatcher has new work.
local function write_back()
  for _, write in ipairs(deferred_writes) do write() end
  local any_pending, sooner = write_states(), write_indexes()
  if #events > 0 then
    for i = 3, #events, 4 do events[i] = events[i] and (written[events[i]] or encode_twins(events[i])) or "" end
    append_events(events)
  end
  return any_pending or sooner
end

local function commit(value)
  if write_back() then wake("due") end
  return reply(value)
end
