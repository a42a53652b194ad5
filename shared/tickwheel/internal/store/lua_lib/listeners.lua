-- Telling what a script has changed to those who listen: event streams, outgoing webhooks, and callers who wait for an
-- ending. Scripts load this module only while the switch LISTENERS is on, which is only while there are any.
local commands = require("commands")
local events = require("events")
local feeds = require("feeds")
local flags = require("flags")
local job_groups = require("job_groups")
local queue_ids = require("queue_ids")
local redis_keys = require("redis_keys")
local shard = require("shard")
local starters = require("starters")
local statuses = require("statuses")

local listeners = {}

-- model/webhooks.py has the same name.
local DELIVERY_TYPE = "tickwheel.webhook"
local audiences, tenants, changed_workflows = {}, {}, {}

function listeners.switch(is_on)
  if is_on == shard.is_on(shard.switches.LISTENERS) then return end
  redis.call("BITFIELD", shard.header, "SET", "u1", shard.switches.LISTENERS, is_on and 1 or 0)
end

-- The tenant's changes so far, for each feed that it listens to.
local function audience_of(tenant)
  if not audiences[tenant] then
    local streams_until = tonumber(redis.call("ZSCORE", redis_keys.STREAM_TENANTS, tenant)) or 0
    tenants[#tenants + 1] = tenant
    audiences[tenant] = {
      live = streams_until > shard.now and {},
      webhooks = redis.call("SISMEMBER", redis_keys.WEBHOOK_TENANTS, tenant) == 1 and {},
    }
  end
  return audiences[tenant]
end

-- Add an event that concerns no job.
function listeners.add(tenant, name, data)
  local audience, change = audience_of(tenant), { at = shard.now, name = name, data = data }
  if audience.live then table.insert(audience.live, change) end
  if audience.webhooks then table.insert(audience.webhooks, change) end
end

function listeners.note_workflow(workflow)
  local data = {
    workflow_id = workflow.id,
    name = workflow.name,
    status = workflow.status,
    total_jobs = #workflow.statuses,
  }
  table.insert(changed_workflows, { workflow = workflow, data = data })
end

local function read_events()
  local about = {}
  events.each(function(name, job, details)
    if not (job and details) then return end
    local known = about[job] or {}
    known.error, known.reason = details.error or known.error, details.reason or known.reason
    known.has_failed = known.has_failed or name == "failed" or name == "deadlettered"
    known.is_retried = known.is_retried or name == "retried"
    about[job] = known
  end)
  return about
end

-- No executor starts the run of a schedule's workflow. It begins when it is left for a dispatcher.
local function begins_workflow(job)
  return job.status == statuses.BLOCKED and job.attempt == 0 and starters.is_one(job) and not flags.has(job, flags.HELD)
end

local function describe(job, old_status, about)
  local change = feeds.describe(job, about)
  -- A dead letter that comes back from Kafka is not new.
  if old_status == statuses.ABSENT and about.is_retried then old_status = statuses.DEAD end
  change.old_status = old_status ~= statuses.ABSENT and feeds.shown(old_status) or nil
  change.has_failed, change.is_retried = about.has_failed, about.is_retried
  change.begins_workflow = old_status ~= statuses.BLOCKED and begins_workflow(job)
  return (change.old_status ~= change.data.status or change.begins_workflow) and change
end

local function add_job(job, old_status, about)
  local audience = audience_of(queue_ids.tenant_of(job.queue_id))
  -- A delivery that made deliveries would never stop.
  local webhooks = job.type ~= DELIVERY_TYPE and audience.webhooks
  local change = (audience.live or webhooks) and describe(job, old_status, about)
  if not change then return end
  if audience.live then table.insert(audience.live, change) end
  if webhooks and job.status == statuses.COMPLETED and not job.group then
    change = describe(job, old_status, about)
    change.result = redis.call("HGET", redis_keys.RESULTS, job.id) or nil
  end
  if webhooks then table.insert(webhooks, change) end
end

local function wake_waiters(ids)
  for i, is_awaited in ipairs(commands.read_many(redis_keys.AWAITED, ids)) do
    if is_awaited then
      redis.call("HDEL", redis_keys.AWAITED, ids[i])
      shard.wake("ended", ids[i])
    end
  end
end

function listeners.write()
  for _, tenant in ipairs(tenants) do
    local audience = audiences[tenant]
    if audience.live and #audience.live > 0 then feeds.append(feeds.LIVE, tenant, audience.live) end
    if audience.webhooks and #audience.webhooks > 0 then feeds.append(feeds.WEBHOOKS, tenant, audience.webhooks) end
  end
end

-- `old_statuses` has the status that each job had before this script moved it.
function listeners.tell(changed, old_statuses)
  if #changed + #changed_workflows == 0 then return end
  local about, ended, is_any_awaited = read_events(), {}, redis.call("EXISTS", redis_keys.AWAITED) == 1
  for _, job in ipairs(changed) do
    local old_status, is_deleted = old_statuses[job], job.status == statuses.ABSENT
    if old_status and not is_deleted then add_job(job, old_status, about[job] or {}) end
    if is_any_awaited and (is_deleted or statuses.has_ended(job.status)) then job_groups.append_ids(ended, job) end
  end
  for _, noted in ipairs(changed_workflows) do
    local workflow, data = noted.workflow, noted.data
    if not workflow.is_hidden then listeners.add(workflow.tenant, "workflow." .. data.status, data) end
    ended[#ended + 1] = workflow.id
  end
  wake_waiters(ended)
  listeners.write()
end

return listeners
