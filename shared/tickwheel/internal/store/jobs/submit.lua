#!lua
-- Store new jobs and put them in the wheel. It lacks the flag allow-oom, so that a full Redis refuses it whole.
-- args: id_tail, outbox_limit, keep_key_ms, those of lua_lib/requests.lua; and batches, each from one caller:
--   jobs                  flat: queue id, type, scheduled_at (0 for now), rules, body
--   request?, digest?     the caller's Idempotency-Key and a digest of its body
--   tenant?, is_first?    whose request it is, and whether this is the first of its batches
--   holds_keys?           whether its idempotency records last until release_idempotency_keys.lua
--   partition?, offsets?  where in the Kafka intake the jobs were read
-- Returns for each batch { stem, exceptions, true if it is a repeat }. A job's id is the stem and then its place.
-- A batch is refused with "conflict" if its `request` had another digest before, "backlog" for a full outbox, or
-- "no_room" if its tenant has no room for the reply.
-- The exceptions are flat: the place of a job that was not created, and then "replay", "conflict", or the id of the
-- job that it repeats or has taken over.
local changes = require("changes")
local creation = require("creation")
local events = require("events")
local flags = require("flags")
local job_ids = require("job_ids")
local job_rules = require("job_rules")
local jobs = require("jobs")
local requests = require("requests")
local shard = require("shard")
local statuses = require("statuses")

local args, now = shard.args, shard.now
local VALUES_IN_A_JOB = 5

-- The id of the job that an idempotency key has already made, or "conflict" if that was other work. Else false.
local function earlier_job(digest, work)
  local record = require("idempotency").read(digest)
  if not record then return false end
  if record.keep_until <= now then
    local job = jobs.load(record.id)
    if not job or statuses.has_ended(job.status) then return false end
  end
  return record.queue_id == work.queue_id and record.type == work.type and record.id or "conflict"
end

local function store_jobs(batch)
  local stem, exceptions, work, previous = job_ids.new_stem(), {}, {}, nil
  local applied_offset = batch.partition and require("intake_offsets").read(batch.partition)
  local keep_key_until = batch.holds_keys and require("idempotency").HELD or now + args.keep_key_ms
  for place = 0, #batch.jobs / VALUES_IN_A_JOB - 1 do
    local first, at, body = place * VALUES_IN_A_JOB + 1, nil, nil
    work.queue_id, work.type, at, work.rules, body = unpack(batch.jobs, first, first + VALUES_IN_A_JOB - 1)
    local rules = job_rules.of(work)
    local digest = rules.idempotency
    local is_replay = applied_offset and batch.offsets[place + 1] <= applied_offset
    local exception = is_replay and "replay" or digest ~= "" and earlier_job(digest, work)
    if not exception then
      local id, first_due = job_ids.make(stem, place), at > 0 and at or now
      if rules.overlap == job_rules.DEBOUNCE then
        previous = require("debouncing").submit(id, work, body, first_due)
        exception = previous.id ~= id and previous.id
      elseif rules.parent then
        local dependencies = require("dependencies")
        previous = creation.create(id, work, body, first_due, math.max(at, now), flags.HAS_DEPENDENCIES)
        dependencies.watch(previous, { mode = "all", ids = { rules.parent }, statuses = {} })
      elseif not (previous and creation.create_in_group(previous, id, work, body, first_due)) then
        previous = creation.create(id, work, body, first_due, math.max(at, now), 0)
      end
      if digest ~= "" then require("idempotency").write(digest, previous, keep_key_until) end
    end
    if exception then
      exceptions[#exceptions + 1] = place
      exceptions[#exceptions + 1] = exception
    end
  end
  if batch.partition then require("intake_offsets").advance({ batch.partition, batch.offsets[#batch.offsets] }) end
  return { stem, exceptions }
end

local is_outbox_full = events.is_outbox_full(args.outbox_limit)

local function submit(batch)
  local earlier = batch.request and requests.read(batch.request)
  if earlier then
    local digest, reply = unpack(earlier)
    return digest == batch.digest and { reply[1], reply[2], true } or "conflict"
  end
  if is_outbox_full then return "backlog" end
  -- Only a request's first batch is refused, so that none is left half stored.
  if batch.request and not requests.has_room(batch.tenant) and batch.is_first then return "no_room" end
  local reply = store_jobs(batch)
  if batch.request then requests.remember(batch.request, batch.tenant, { batch.digest, reply }) end
  return reply
end

local replies = {}
for i, batch in ipairs(args.batches) do
  replies[i] = submit(batch)
end
return changes.commit(replies)
