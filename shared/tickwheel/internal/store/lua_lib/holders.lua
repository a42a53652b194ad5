-- Who holds each of a tenant's keys. A key in a script is { name, tenant, holders }, with its holders packed, oldest
-- first. Changes are gathered, and written at the commit.
local changes = require("changes")
local commands = require("commands")
local flags = require("flags")
local job_rules = require("job_rules")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

-- A packed holder is a job's id, its key_limit, and since when it has held the key.
local holders = { SIZE = 46 }

local LAYOUT, LIMIT_POSITION = "<c36Hd", 37
local tenants = {}

-- What the script knows of the keys of a job's tenant.
function holders.tenant_of(job)
  local name = queue_ids.tenant_of(job.queue_id)
  tenants[name] = tenants[name] or { name = name, stored = {}, keys = {}, changed = {} }
  return tenants[name]
end

function holders.key_of(job)
  local tenant, name = holders.tenant_of(job), job_rules.of(job).key
  local key = tenant.keys[name]
  if not key then
    local packed = tenant.changed[name]
      or tenant.stored[name]
      or redis.call("HGET", redis_keys.holders(tenant.name), name)
    key = { name = name, tenant = tenant, holders = packed or "" }
    tenant.keys[name] = key
  end
  return key
end

-- Each holder as { id, since }.
function holders.list(key)
  local found = {}
  for position = 1, #key.holders, holders.SIZE do
    local id, _, since = struct.unpack(LAYOUT, key.holders, position)
    found[#found + 1] = { id = id, since = since }
  end
  return found
end

-- The smallest key_limit among the holders and a newcomer is the one that counts.
function holders.limit(key, newcomer_limit)
  local limit = newcomer_limit
  for position = LIMIT_POSITION, #key.holders, holders.SIZE do
    local holder_limit = struct.unpack("<H", key.holders, position)
    if holder_limit < limit then limit = holder_limit end
  end
  return limit
end

function holders.is_full(key, newcomer_limit)
  return key.holders ~= "" and #key.holders / holders.SIZE >= holders.limit(key, newcomer_limit)
end

local function set_holders(key, packed)
  key.holders, key.tenant.changed[key.name] = packed, packed
end

function holders.add(key, job)
  local limit, group, changed = job_rules.of(job).limit, job.group, key.tenant.changed
  set_holders(key, key.holders .. struct.pack(LAYOUT, job.id, limit, shard.now))
  for i = 1, group and #group.ids or 0 do
    changed[group.keys[i]] = struct.pack(LAYOUT, group.ids[i], limit, shard.now)
  end
  flags.set(job, flags.HOLDS_KEY)
end

function holders.remove(key, job)
  local position, group, changed = string.find(key.holders, job.id, 1, true), job.group, key.tenant.changed
  if position then
    set_holders(key, string.sub(key.holders, 1, position - 1) .. string.sub(key.holders, position + holders.SIZE))
  end
  for i = 1, group and #group.ids or 0 do
    changed[group.keys[i]] = ""
  end
  flags.clear(job, flags.HOLDS_KEY)
end

changes.also_write(function()
  for name, tenant in pairs(tenants) do
    local held, length, freed = {}, 0, {}
    for key_name, packed in pairs(tenant.changed) do
      if packed == "" then
        freed[#freed + 1] = key_name
      else
        held[length + 1], held[length + 2], length = key_name, packed, length + 2
      end
    end
    commands.write_many("HSET", redis_keys.holders(name), held)
    commands.write_many("HDEL", redis_keys.holders(name), freed)
  end
end)

return holders
