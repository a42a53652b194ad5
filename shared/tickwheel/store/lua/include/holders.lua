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
    keys = keys_of_tenant[tenant] or { tenant = tenant, read = {}, changed = {} }
    keys_of_tenant[tenant], keys_of_lane[lane] = keys, keys
  end
  return keys
end

-- A key's holders stay packed, oldest first.
local function note_key(keys, name, holders)
  local key = { name = name, keys = keys, holders = holders or "", has_line = true }
  keys.read[name] = key
  return key
end

local function line_of(key) return key_of.line(key.keys.tenant, key.name) end

local function key_for(job)
  local keys, name = keys_of(job.lane), rules_of(job).key
  return keys.read[name] or note_key(keys, name, call("HGET", key_of.holders(keys.tenant), name))
end

-- Read the keys of a batch in one command, rather than one for each job.
local function load_keys(jobs)
  local names_in = {}
  for i = 1, #jobs do
    local job = jobs[i]
    local rules = job and rules_of(job)
    if rules and rules.overlap ~= ALLOW then
      local keys, name = keys_of(job.lane), rules.key
      if keys.read[name] == nil then
        local names = names_in[keys] or {}
        names_in[keys], names[#names + 1], keys.read[name] = names, name, false
      end
    end
  end
  for keys, names in pairs(names_in) do
    local holders = read_fields(key_of.holders(keys.tenant), names)
    for i = 1, #names do note_key(keys, names[i], holders[i]) end
  end
end

-- Usually nobody waits for any of the keys that have been read, and one command can tell.
local function find_empty_lines()
  for _, keys in pairs(keys_of_tenant) do
    local lines, stem = {}, key_of.line(keys.tenant, "")
    for name in pairs(keys.read) do lines[#lines + 1] = stem .. name end
    if call("EXISTS", unpack(lines)) == 0 then
      for _, key in pairs(keys.read) do key.has_line = false end
    end
  end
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
  if keys.read[name] then keys.read[name].has_line = true end
  set(job, IN_LINE)
end

local function hold(key, job)
  set_holders(key, key.holders .. pack(HOLDER, job.id, rules_of(job).limit, now))
  set(job, HOLDS_KEY)
end

local function take_key(key, job)
  hold(key, job)
  make_pending(job)
end

-- Hand the key to the jobs at the front of its line, for as long as they are due and fit.
local function admit(key)
  while key.has_line and not is_full(key, math.huge) do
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
  clear(job, HOLDS_KEY + IN_LINE)
  return key
end

local function release_key(job)
  if has(job, HOLDS_KEY + IN_LINE) then admit(let_go(job)) end
end
