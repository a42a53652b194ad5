-- Who holds each of a tenant's keys. A key in a script is { name, tenant, holders }, with its holders packed, oldest
-- first. Changes are gathered, and written at the commit.
local changes = require("changes")
local commands = require("commands")
local flags = require("flags")
local job_rules = require("job_rules")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

local holders = {}

-- A packed holder is a job's id, its key_limit, and since when it has held the key.
local LAYOUT, SIZE, LIMIT_POSITION = "<c36Hd", 46, 37
-- This has the keys that the script has read, by tenant and then by name.
local tenants = {}

local function remember(tenant, name, packed)
  tenants[tenant] = tenants[tenant] or {}
  local keys = tenants[tenant]
  keys[name] = keys[name] or { name = name, tenant = tenant, holders = packed or "", stored = packed or "" }
  return keys[name]
end

function holders.key_of(job)
  local tenant, name = queue_ids.tenant_of(job.queue_id), job_rules.of(job).key
  local key = tenants[tenant] and tenants[tenant][name]
  return key or remember(tenant, name, redis.call("HGET", redis_keys.holders(tenant), name))
end

-- Read the keys of a batch with one command for each tenant, where `key_of` would use one for each key.
function holders.read_keys_of(batch)
  local names_by_tenant = {}
  for _, job in ipairs(batch) do
    if job and job_rules.of(job).overlap ~= job_rules.ALLOW then
      local tenant = queue_ids.tenant_of(job.queue_id)
      local names = names_by_tenant[tenant] or {}
      names_by_tenant[tenant], names[#names + 1] = names, job_rules.of(job).key
    end
  end
  for tenant, names in pairs(names_by_tenant) do
    for i, packed in ipairs(commands.read_many(redis_keys.holders(tenant), names)) do
      remember(tenant, names[i], packed)
    end
  end
end

-- Each holder as { id, since }.
function holders.list(key)
  local found = {}
  for position = 1, #key.holders, SIZE do
    local id, _, since = struct.unpack(LAYOUT, key.holders, position)
    found[#found + 1] = { id = id, since = since }
  end
  return found
end

-- The smallest key_limit among the holders and a newcomer is the one that counts.
function holders.limit(key, newcomer_limit)
  local limit = newcomer_limit
  for position = LIMIT_POSITION, #key.holders, SIZE do
    local holder_limit = struct.unpack("<H", key.holders, position)
    if holder_limit < limit then limit = holder_limit end
  end
  return limit
end

function holders.is_full(key, newcomer_limit)
  return key.holders ~= "" and #key.holders / SIZE >= holders.limit(key, newcomer_limit)
end

function holders.add(key, job)
  key.holders = key.holders .. struct.pack(LAYOUT, job.id, job_rules.of(job).limit, shard.now)
  flags.set(job, flags.HOLDS_KEY)
end

function holders.remove(key, job)
  local position = string.find(key.holders, job.id, 1, true)
  if position then
    key.holders = string.sub(key.holders, 1, position - 1) .. string.sub(key.holders, position + SIZE)
  end
  flags.clear(job, flags.HOLDS_KEY)
end

changes.also_write(function()
  for tenant, keys in pairs(tenants) do
    local held, freed = {}, {}
    for name, key in pairs(keys) do
      if key.holders == "" and key.stored ~= "" then
        freed[#freed + 1] = name
      elseif key.holders ~= key.stored then
        held[#held + 1] = name
        held[#held + 1] = key.holders
      end
    end
    commands.write_many("HSET", redis_keys.holders(tenant), held)
    commands.write_many("HDEL", redis_keys.holders(tenant), freed)
  end
end)

return holders
