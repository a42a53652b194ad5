#!lua
-- Store parts of workflows, and start each with its last part. Until then it is hidden and expires, so a submit that is
-- cut off leaves nothing behind.
-- args: shard, id_tail, outbox_limit, keep_key_ms, most_waits, and those of lua_lib/requests.lua; and parts, each with
--       id?, which the first part's reply gave; fields, flat, of its hash; is_last;
--       header, with tenant, name and size, and as fit digest, parent, wait and is_hidden;
--       request? and request_digest?, for an Idempotency-Key; lease?, of a parent that is running;
--       awaits_journal?, for lua_lib/unjournalled_workflows.lua.
-- Returns { the answers, whether messages are left to be carried }. An answer is { its workflow's id, "stored" for an
-- earlier part, "created" or "repeat" }, or else "conflict", "request_conflict", "backlog", "no_room", "expired", "lost"
-- or "too_many_waits".
local changes = require("changes")
local commands = require("commands")
local events = require("events")
local flags = require("flags")
local idempotency = require("idempotency")
local inbox = require("inbox")
local job_ids = require("job_ids")
local jobs = require("jobs")
local messages = require("messages")
local redis_keys = require("redis_keys")
local requests = require("requests")
local shard = require("shard")
local statuses = require("statuses")
local waits = require("waits")
local workflow_runs = require("workflow_runs")
local workflows = require("workflows")

local args = shard.args
local KEEP_PART_MS = 600000
local is_outbox_full = events.is_outbox_full(args.outbox_limit)
-- The first try of a repeated part may have left messages, and a held workflow sends its own once it is journalled.
local has_repeats, has_held = false, false

-- Returns the id of the workflow that this submit has already made, or false and perhaps a refusal.
local function find_earlier(part, parent)
  local header = part.header
  if header.parent then
    local is_waiting = parent and parent.status == statuses.BLOCKED and not flags.has(parent, flags.STOP)
    if not (part.lease and jobs.holds_lease(parent, part.lease) or not part.lease and is_waiting) then
      return false, "lost"
    end
    local id = redis.call("HGET", redis_keys.waits(parent.id), header.wait)
    return id and (workflows.load(id) or {}).parent and id
  end
  local request = part.request and requests.read(part.request)
  if request then return request[1] == part.request_digest and request[2], "request_conflict" end
  local record = idempotency.read(header.digest or "")
  if not record then return false end
  local workflow = workflows.load(record.id)
  if record.keep_until <= shard.now and not (workflow and workflow.status == workflows.RUNNING) then return false end
  return record.type == header.name and record.id, "conflict"
end

local function find_refusal(part, parent)
  if is_outbox_full then return "backlog" end
  if part.request and not requests.has_room(part.header.tenant) then return "no_room" end
  if part.id and redis.call("EXISTS", redis_keys.workflow(part.id)) == 0 then return "expired" end
  if parent and part.is_last and not waits.take_room(parent, "count", 1, args.most_waits) then
    return "too_many_waits"
  end
end

local function start(id, part, parent)
  local header = part.header
  if part.id then redis.call("PERSIST", redis_keys.workflow(id)) end
  if part.request then requests.remember(part.request, header.tenant, { part.request_digest, id }) end
  if header.digest then
    local stand_in = { id = id, queue_id = header.tenant .. "/workflows", type = header.name }
    idempotency.write(header.digest, stand_in, shard.now + args.keep_key_ms)
    shard.note_change("idempotency_key", header.digest)
  end
  if parent then
    redis.call("HSET", redis_keys.waits(parent.id), header.wait, id)
    redis.call("SREM", redis_keys.READY_STARTERS, parent.id)
  end
  header.statuses, header.open, header.size = string.rep(workflows.UNMADE, header.size), header.size, nil
  header.status, header.failures = workflows.RUNNING, 0
  local is_held = part.awaits_journal and shard.is_journalled
  workflow_runs.start(workflows.remember(id, header), is_held)
  if is_held then
    has_held = true
    require("unjournalled_workflows").hold(id)
  end
  workflows.note_whole(header)
end

local function as_repeat(id, verdict)
  has_repeats = true
  return { id, verdict }
end

local function store(part)
  -- A part that comes again must neither start its workflow afresh nor set it to expire.
  if part.id and workflows.load(part.id) then return as_repeat(part.id, "created") end
  local parent = part.header.parent and jobs.load(part.header.parent)
  local earlier, refusal = find_earlier(part, parent)
  if earlier then return as_repeat(earlier, "repeat") end
  refusal = refusal or find_refusal(part, parent)
  if refusal then return refusal end

  local id = part.id or job_ids.make(job_ids.new_stem(), job_ids.MOST_PLACES - 1)
  commands.write_many("HSET", redis_keys.workflow(id), part.fields)
  if not part.is_last then
    redis.call("PEXPIRE", redis_keys.workflow(id), KEEP_PART_MS)
    return { id, "stored" }
  end
  start(id, part, parent)
  return { id, "created" }
end

local answers = {}
for i, part in ipairs(args.parts) do
  answers[i] = store(part)
end
inbox.act_on_own(args.shard)
changes.write_and_wake()
return shard.reply({ answers, has_repeats or has_held or messages.were_stored or false })
