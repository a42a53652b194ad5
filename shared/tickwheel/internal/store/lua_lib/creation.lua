-- Creating jobs.
local changes = require("changes")
local commands = require("commands")
local flags = require("flags")
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")
local wheel = require("wheel")

local creation = {}

local LARGE_BYTES = 8192
local bodies, used_queues = {}, {}

local function store_body(id, body)
  local length = #bodies
  bodies[length + 1], bodies[length + 2] = id, body
end

-- Give a job its body, or another one. Call it once the job has its queue id.
function creation.set_body(job, body)
  store_body(job.id, body)
  used_queues[job.queue_id] = true
  if #body > LARGE_BYTES then
    flags.set(job, flags.LARGE)
  else
    flags.clear(job, flags.LARGE)
  end
end

-- Have a job that has yet to start skipped when it expires, and reported when its SLA passes.
function creation.watch_deadlines(job)
  local rules = job_rules.of(job)
  if rules.expires > 0 then redis.call("ZADD", redis_keys.EXPIRING, rules.expires, job.id) end
  if rules.sla >= 0 and not flags.has(job, flags.HELD) then
    redis.call("ZADD", redis_keys.DEADLINES, job.first_due + rules.sla, job.id)
  end
end

-- A service of format 1 could not read rules that have tags.
function creation.storable(rules) return shard.format == 1 and job_rules.with_tags(rules, "") or rules end

-- Make a job, put it in the wheel, and return it. `work` is { queue_id, type, rules }.
function creation.create(id, work, body, first_due, due, its_flags)
  local job = {
    id = id,
    status = statuses.ABSENT,
    flags = its_flags,
    dispatch = 0,
    attempt = 0,
    retries = 0,
    lost = 0,
    due = due,
    first_due = first_due,
    started = 0,
    at = 0,
    lease = "",
    worker = "",
    queue_id = work.queue_id,
    type = work.type,
    rules = creation.storable(work.rules),
  }
  jobs.loaded[id] = job
  creation.set_body(job, body)
  wheel.add(job, due)
  creation.watch_deadlines(job)
  return job
end

-- Make a job as a member of the group of `leader`, if the two are alike. Returns whether it did.
function creation.create_in_group(leader, id, work, body, first_due)
  local is_alike = leader.first_due == first_due and leader.queue_id == work.queue_id and leader.type == work.type
  local can_group = leader.rules == work.rules and job_groups.can_lead(leader) and #body <= LARGE_BYTES
  if not (is_alike and can_group) then return false end
  job_groups.join(leader, id)
  store_body(id, body)
  return true
end

changes.also_write(function()
  commands.write_many("HSET", redis_keys.BODIES, bodies)
  for queue_id in pairs(used_queues) do
    redis.call("SADD", redis_keys.QUEUE_IDS, queue_id)
  end
end)

return creation
