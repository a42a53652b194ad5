-- Finding a tenant's jobs by tag, key or schedule. Each of those is a term: eight digits of a digest, as in
-- search/terms.py. The index is one sorted set of a term and then a job's id, so a term's jobs lie in order of age.
local commands = require("commands")
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")

local search_index = { TERM_SIZE = 8 }

local SIZE = search_index.TERM_SIZE
local noted = {}

local function term(kind, name) return name == "" and "" or string.sub(redis.sha1hex(kind .. "\t" .. name), 1, SIZE) end

-- A service of format 1 would delete jobs and leave their entries, so the index is begun after the switch.
local function note(job, is_added)
  if job.rules == "" or shard.format == 1 then return end
  local rules = job_rules.of(job)
  local terms = term("key", rules.key) .. term("schedule", rules.schedule) .. (rules.tag_terms or "")
  if terms ~= "" then noted[#noted + 1] = { job, terms, is_added } end
end

function search_index.add(job) note(job, true) end

function search_index.remove(job) note(job, false) end

-- Returns, by tenant, whether each entry is to be there. The last word on an entry counts.
local function final_entries()
  local by_tenant = {}
  for _, each in ipairs(noted) do
    local job, terms, is_added = unpack(each)
    local tenant, ids = queue_ids.tenant_of(job.queue_id), {}
    by_tenant[tenant] = by_tenant[tenant] or {}
    job_groups.append_ids(ids, job)
    for first = 1, #terms, SIZE do
      for _, id in ipairs(ids) do
        by_tenant[tenant][string.sub(terms, first, first + SIZE - 1) .. id] = is_added
      end
    end
  end
  return by_tenant
end

function search_index.write()
  if #noted == 0 then return end
  for tenant, entries in pairs(final_entries()) do
    local added, removed = {}, {}
    for entry, is_added in pairs(entries) do
      if is_added then
        added[#added + 1] = "0"
        added[#added + 1] = entry
      else
        removed[#removed + 1] = entry
      end
    end
    commands.write_many("ZREM", redis_keys.search_index(tenant), removed)
    commands.write_many("ZADD", redis_keys.search_index(tenant), added)
  end
end

return search_index
