-- Loading a batch together with its keys. A group stays whole only if each member's key will fare as the leader's does.
local commands = require("commands")
local flags = require("flags")
local holders = require("holders")
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")

local keyed_groups = {}

local function takes_key(job) return job and job.rules ~= "" and job_rules.of(job).overlap ~= job_rules.ALLOW end

-- Read the keys of a batch in two commands, rather than two for each job. Only a holder's ending can need its line.
local function read_keys(tenant, names, is_any_held)
  local packed, stored = commands.read_many(redis_keys.holders(tenant.name), names), tenant.stored
  for i = 1, #names do
    stored[names[i]] = packed[i] or ""
  end
  if is_any_held then
    local lines, stem = {}, redis_keys.line(tenant.name, "")
    for i = 1, #names do
      lines[i] = stem .. names[i]
    end
    tenant.lines_are_empty = redis.call("EXISTS", unpack(lines)) == 0
  end
end

local function is_held_alone(packed) return #packed == holders.SIZE and struct.unpack("<H", packed, 37) == 1 end

-- Such a job can do nothing to a key that is held, but wait for it.
local function only_waits(job)
  return flags.has(job, flags.IN_LINE)
    and not flags.has(job, flags.OCCURRENCE)
    and job_rules.of(job).limit == 1
    and job_groups.leaders[job]
end

-- Whether each member's key stands as the others' do, and nothing else in the batch can change that.
local function keys_are_alike(job, stored, wanted)
  local names, uses = job_groups.keys_of(job), wanted.uses
  local is_in_line, size = flags.has(job, flags.IN_LINE), flags.has(job, flags.HOLDS_KEY) and holders.SIZE or 0
  for i = 1, #names do
    local name = names[i]
    if is_in_line then
      if uses[name] ~= wanted.waits[name] or not is_held_alone(stored[name]) then return false end
    elseif uses[name] > 1 or #stored[name] ~= size then
      return false
    end
  end
  return true
end

local function keys_wanted_by(batch)
  local by_tenant = {}
  for _, job in ipairs(batch) do
    if takes_key(job) then
      local tenant = holders.tenant_of(job)
      by_tenant[tenant] = by_tenant[tenant] or { names = {}, uses = {}, waits = {} }
      local wanted, its_names, is_waiting = by_tenant[tenant], job_groups.keys_of(job), only_waits(job)
      local names, uses, waits = wanted.names, wanted.uses, wanted.waits
      wanted.is_any_held = wanted.is_any_held or flags.has(job, flags.HOLDS_KEY)
      for i = 1, #its_names do
        local name = its_names[i]
        if not uses[name] then names[#names + 1] = name end
        uses[name] = (uses[name] or 0) + 1
        if is_waiting then waits[name] = (waits[name] or 0) + 1 end
      end
    end
  end
  return by_tenant
end

-- As job_groups.load, for a script that takes or frees keys. It must be the script's only batch.
function keyed_groups.load(ids, may_group)
  local batch, places = job_groups.load(ids, may_group)
  local by_tenant = keys_wanted_by(batch)
  if not next(by_tenant) then return batch, places end
  for tenant, wanted in pairs(by_tenant) do
    read_keys(tenant, wanted.names, wanted.is_any_held)
  end
  local split, their_places = {}, {}
  for i, job in ipairs(batch) do
    local count = #split + 1
    split[count], their_places[count] = job, places[i]
    local tenant = job and job.group and takes_key(job) and holders.tenant_of(job)
    if tenant and not keys_are_alike(job, tenant.stored, by_tenant[tenant]) then
      for member, id in ipairs(job.group.ids) do
        jobs.loaded[id] = jobs.decode(id, job.group.states[member])
        split[count + member], their_places[count + member] = jobs.loaded[id], places[i] + member
      end
      job.group = nil
    end
  end
  return split, their_places
end

return keyed_groups
