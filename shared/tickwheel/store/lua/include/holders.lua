-- Who holds a key, and who is next.
--
-- A job that may have to wait joins its key's line as it enters the wheel, not as it falls due. The wheels of
-- different queues are drained in no fixed order, and this keeps the line's order whatever that order is.
-- include: pending
local HOLDER = "<c36Hd"
local HOLDER_SIZE = 46
local read_keys = {}

-- The job's key: where it is stored, and as a list its holders, oldest first.
local function key_for(job)
  local tenant, name = tenant_of(job.lane), rules_of(job).key
  local line = key_of.line(tenant, name)
  local key = read_keys[line]
  if not key then
    key = { name = name, line = line, hash = key_of.holders(tenant) }
    local packed = call("HGET", key.hash, name) or ""
    for position = 1, #packed, HOLDER_SIZE do
      local id, limit, since = struct.unpack(HOLDER, packed, position)
      key[#key + 1] = { id = id, limit = limit, since = since }
    end
    read_keys[line] = key
  end
  return key
end

local function store_holders(key)
  if #key == 0 then return call("HDEL", key.hash, key.name) end
  local packed = {}
  for i, holder in ipairs(key) do packed[i] = struct.pack(HOLDER, holder.id, holder.limit, holder.since) end
  call("HSET", key.hash, key.name, table.concat(packed))
end

-- The smallest limit among the holders and a newcomer is the one that counts.
local function limit_of(key, newcomer_limit)
  for _, holder in ipairs(key) do newcomer_limit = math.min(newcomer_limit, holder.limit) end
  return newcomer_limit
end

local function join_line(job, place)
  call("ZADD", key_of.line(tenant_of(job.lane), rules_of(job).key), place, job.id)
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
  while #key < limit_of(key, math.huge) do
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
