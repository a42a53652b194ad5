-- Who holds a key, and who is next.
--
-- A job that may have to wait joins its key's line as it enters the wheel, not as it falls due. The wheels of
-- different queues are drained in no fixed order, and this keeps the line's order whatever that order is.
-- include: pending
local HOLDER, HOLDER_SIZE = "<c36Hd", 46 -- a job's id, its limit, and since when it has held the key
local keys_of_tenant, keys_of_lane = {}, {}

local function keys_of(lane)
  local keys = keys_of_lane[lane]
  if not keys then
    local tenant = tenant_of(lane)
    keys = keys_of_tenant[tenant] or { tenant = tenant, stored = {}, read = {}, changed = {} }
    keys_of_tenant[tenant], keys_of_lane[lane] = keys, keys
  end
  return keys
end

local function line_of(key) return key_of.line(key.keys.tenant, key.name) end

-- A key's holders stay packed, oldest first.
local function key_for(job)
  local keys, name = keys_of(job.lane), rules_of(job).key
  local key = keys.read[name]
  if not key then
    local holders = keys.changed[name] or keys.stored[name] or call("HGET", key_of.holders(keys.tenant), name)
    key = { name = name, keys = keys, holders = holders or "" }
    keys.read[name] = key
  end
  return key
end

table.insert(deferred_writes, function()
  for tenant, keys in pairs(keys_of_tenant) do
    local held, count, free = {}, 0, {}
    for name, holders in pairs(keys.changed) do
      if holders == "" then
        free[#free + 1] = name
      else
        held[count + 1], held[count + 2], count = name, holders, count + 2
      end
    end
    call_with("HSET", key_of.holders(tenant), held)
    call_with("HDEL", key_of.holders(tenant), free)
  end
end)

local function set_holders(key, holders) key.holders, key.keys.changed[key.name] = holders, holders end

local function holders_of(key)
  local holders = {}
  for position = 1, #key.holders, HOLDER_SIZE do
    local id, _, since = unpack_struct(HOLDER, key.holders, position)
    holders[#holders + 1] = { id = id, since = since }
  end
  return holders
end

-- The smallest limit among the holders and a newcomer is the one that counts.
local function limit_of(key, limit)
  for position = 37, #key.holders, HOLDER_SIZE do
    local holders_limit = unpack_struct("<H", key.holders, position)
    if holders_limit < limit then limit = holders_limit end
  end
  return limit
end

local function is_full(key, newcomer_limit)
  return key.holders ~= "" and #key.holders / HOLDER_SIZE >= limit_of(key, newcomer_limit)
end

local function join_line(job, place)
  local keys, name = keys_of(job.lane), rules_of(job).key
  call("ZADD", key_of.line(keys.tenant, name), place, job.id)
  keys.lines_are_empty = false
  set(job, IN_LINE)
end

local function hold(key, job)
  local limit = rules_of(job).limit
  set_holders(key, key.holders .. pack(HOLDER, job.id, limit, now))
  local names, changed_keys = names_of_twins[job], key.keys.changed
  for twin = 1, #job do changed_keys[names.keys[twin]] = pack(HOLDER, job[twin], limit, now) end
  set(job, HOLDS_KEY)
end

local function take_key(key, job)
  hold(key, job)
  make_pending(job)
end

-- Hand the key to the jobs at the front of its line, for as long as they are due and fit.
local function admit(key)
  while not key.keys.lines_are_empty and not is_full(key, math.huge) do
    local line = line_of(key)
    local id = call("ZRANGE", line, "0", "0")[1]
    local job = id and load_job(id)
    if not job or job.status ~= WAITING or is_full(key, rules_of(job).limit) then return end
    call("ZREM", line, id)
    clear(job, IN_LINE)
    take_key(key, job)
  end
end

-- Give up the key, or the place in its line, without letting anyone in yet.
local function let_go(job)
  local key = key_for(job)
  if has(job, IN_LINE) then call("ZREM", line_of(key), job.id) end
  local holders = key.holders
  local position = has(job, HOLDS_KEY) and string.find(holders, job.id, 1, true)
  if position then
    set_holders(key, #holders == HOLDER_SIZE and "" or holders:sub(1, position - 1) .. holders:sub(position + HOLDER_SIZE))
  end
  local names, changed_keys = names_of_twins[job], key.keys.changed
  for twin = 1, #job do changed_keys[names.keys[twin]] = "" end
  clear(job, HOLDS_KEY + IN_LINE)
  return key
end

local function is_next_alone(job) return job and job.status == WAITING and rules_of(job).limit == 1 end

-- As admit, for the keys that a job and its twins have just let go. Those who are next are often twins too.
local function admit_after_twins(job)
  local keys, names, ids, lines = keys_of(job.lane), key_names(job), {}, {}
  if keys.lines_are_empty then return end
  local stem = key_of.line(keys.tenant, "")
  for twin = 0, #job do
    local line = stem .. names[twin]
    local id = call("ZRANGE", line, "0", "0")[1]
    if id then ids[#ids + 1], lines[#ids + 1] = id, line end
  end
  local jobs, places = load_twins(ids, is_next_alone)
  for i = 1, #jobs do
    local first = jobs[i]
    if is_next_alone(first) then
      for place = places[i], places[i + 1] - 1 do call("ZREM", lines[place], ids[place]) end
      clear(first, IN_LINE)
      take_key(key_for(first), first)
    elseif first then
      admit(key_for(first))
    end
  end
end

local function release_key(job)
  if not has(job, HOLDS_KEY + IN_LINE) then return end
  local key = let_go(job)
  if job[1] then admit_after_twins(job) else admit(key) end
end
