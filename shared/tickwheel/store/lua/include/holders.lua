-- Who holds a key, and who is next.
--
-- A job that may have to wait joins its key's line as it enters the wheel, not as it falls due. The wheels of
-- different queues are drained in no fixed order, and this keeps the line's order whatever that order is.
-- include: pending
local HOLDER = "<c36Hd"
local HOLDER_SIZE = 46
local keys_of_tenant = {}

local function keys_of(job)
  local tenant = tenant_of(job.lane)
  if not keys_of_tenant[tenant] then keys_of_tenant[tenant] = { tenant = tenant, read = {}, changed = {} } end
  return keys_of_tenant[tenant]
end

-- A key is the list of its holders, oldest first.
local function decode_key(keys, name, packed)
  local key = { name = name, keys = keys, line = key_of.line(keys.tenant, name), has_line = true }
  for position = 1, #(packed or ""), HOLDER_SIZE do
    local id, limit, since = struct.unpack(HOLDER, packed, position)
    key[#key + 1] = { id = id, limit = limit, since = since }
  end
  keys.read[name] = key
  return key
end

local function key_for(job)
  local keys, name = keys_of(job), rules_of(job).key
  return keys.read[name] or decode_key(keys, name, call("HGET", key_of.holders(keys.tenant), name))
end

-- Read the keys of a batch in two commands, rather than two for each job.
local function load_keys(jobs)
  local names_in = {}
  for i = 1, #jobs do
    local job = jobs[i]
    if job and job.rules ~= "" and rules_of(job).overlap ~= ALLOW then
      local keys, name = keys_of(job), rules_of(job).key
      if keys.read[name] == nil then
        local names = names_in[keys] or {}
        names_in[keys], names[#names + 1], keys.read[name] = names, name, false
      end
    end
  end
  for keys, names in pairs(names_in) do
    local lines = {}
    for i, packed in ipairs(read_fields(key_of.holders(keys.tenant), names)) do
      lines[i] = decode_key(keys, names[i], packed).line
    end
    if call("EXISTS", unpack(lines)) == 0 then
      for _, name in ipairs(names) do keys.read[name].has_line = false end
    end
  end
end

local function store_holders(key) key.keys.changed[key.name] = key end

table.insert(deferred_writes, function()
  for tenant, keys in pairs(keys_of_tenant) do
    local held, free = {}, {}
    for name, key in pairs(keys.changed) do
      local packed = ""
      for _, holder in ipairs(key) do packed = packed .. struct.pack(HOLDER, holder.id, holder.limit, holder.since) end
      if #key == 0 then
        free[#free + 1] = name
      else
        held[#held + 1] = name
        held[#held + 1] = packed
      end
    end
    call_with("HSET", key_of.holders(tenant), held)
    call_with("HDEL", key_of.holders(tenant), free)
  end
end)

-- The smallest limit among the holders and a newcomer is the one that counts.
local function limit_of(key, newcomer_limit)
  for _, holder in ipairs(key) do newcomer_limit = math.min(newcomer_limit, holder.limit) end
  return newcomer_limit
end

local function join_line(job, place)
  local keys, name = keys_of(job), rules_of(job).key
  call("ZADD", key_of.line(keys.tenant, name), place, job.id)
  if keys.read[name] then keys.read[name].has_line = true end
  set(job, IN_LINE)
end

local function take_key(key, job)
  key[#key + 1] = { id = job.id, limit = rules_of(job).limit, since = now }
  store_holders(key)
  set(job, HOLDS_KEY)
  make_pending(job)
end

-- Hand the key to the jobs at the front of its line, for as long as they are due and fit.
local function admit(key)
  while key.has_line and #key < limit_of(key, math.huge) do
    local id = call("ZRANGE", key.line, 0, 0)[1]
    local job = id and load_job(id)
    if not job or job.status ~= WAITING or #key >= rules_of(job).limit then return end
    call("ZREM", key.line, id)
    clear(job, IN_LINE)
    take_key(key, job)
  end
end

-- Give up the key, or the place in its line, without letting anyone in yet.
local function let_go(job)
  local key = key_for(job)
  if has(job, IN_LINE) then call("ZREM", key.line, job.id) end
  if has(job, HOLDS_KEY) then
    for i, holder in ipairs(key) do
      if holder.id == job.id then
        table.remove(key, i)
        break
      end
    end
    store_holders(key)
  end
  clear(job, HOLDS_KEY + IN_LINE)
  return key
end

local function release_key(job)
  if has(job, HOLDS_KEY + IN_LINE) then admit(let_go(job)) end
end
