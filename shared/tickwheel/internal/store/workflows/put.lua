#!lua
-- Store a part of a workflow, and with the last part start it. Until then it is hidden and expires, so a submit that is
-- cut off leaves nothing behind.
-- args: shard, id_tail, outbox_limit, keep_key_ms, and those of lua_lib/requests.lua;
--       id?, which the first part's reply gave; fields, flat, of its hash; is_last;
--       header, with tenant, name and size, and as fit digest, parent, wait and is_hidden;
--       request? and request_digest?, for an Idempotency-Key; lease? and most_waits?, of a parent that is running.
-- Returns { its id, "stored" for a part, "created", or "repeat"; whether messages are left to be carried }. Or else it
-- returns "conflict", "request_conflict", "backlog", "no_room", "expired", "lost" or "too_many_waits".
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

local args, header = shard.args, shard.args.header
local KEEP_PART_MS = 600000
local parent = header.parent and jobs.load(header.parent)

-- Returns the id of the workflow that this submit has already made, or false and perhaps a refusal.
local function find_earlier()
  if header.parent then
    local is_waiting = parent and parent.status == statuses.BLOCKED and not flags.has(parent, flags.STOP)
    if not (args.lease and jobs.holds_lease(parent, args.lease) or not args.lease and is_waiting) then
      return false, "lost"
    end
    local id = redis.call("HGET", redis_keys.waits(parent.id), header.wait)
    return id and (workflows.load(id) or {}).parent and id
  end
  local request = args.request and requests.read(args.request)
  if request then return request[1] == args.request_digest and request[2], "request_conflict" end
  local record = idempotency.read(header.digest or "")
  if not record then return false end
  local workflow = workflows.load(record.id)
  if record.keep_until <= shard.now and not (workflow and workflow.status == workflows.RUNNING) then return false end
  return record.type == header.name and record.id, "conflict"
end

local function find_refusal()
  if events.is_outbox_full(args.outbox_limit) then return "backlog" end
  if args.request and not requests.has_room(header.tenant) then return "no_room" end
  if args.id and redis.call("EXISTS", redis_keys.workflow(args.id)) == 0 then return "expired" end
  if parent and args.is_last and not waits.take_room(parent, "count", 1, args.most_waits) then
    return "too_many_waits"
  end
end

local function start(id)
  if args.id then redis.call("PERSIST", redis_keys.workflow(id)) end
  if args.request then requests.remember(args.request, header.tenant, { args.request_digest, id }) end
  if header.digest then
    local stand_in = { id = id, queue_id = header.tenant .. "/workflows", type = header.name }
    idempotency.write(header.digest, stand_in, shard.now + args.keep_key_ms)
  end
  if parent then
    redis.call("HSET", redis_keys.waits(parent.id), header.wait, id)
    redis.call("SREM", redis_keys.READY_STARTERS, parent.id)
  end
  header.statuses, header.open, header.size = string.rep(workflows.UNMADE, header.size), header.size, nil
  header.status, header.failures = workflows.RUNNING, 0
  workflow_runs.start(workflows.remember(id, header))
  inbox.act_on_own(args.shard)
end

-- A part that comes again must neither start its workflow afresh nor set it to expire.
if args.id and workflows.load(args.id) then return shard.reply({ args.id, "created", true }) end
local earlier, refusal = find_earlier()
if earlier then return shard.reply({ earlier, "repeat", true }) end
refusal = refusal or find_refusal()
if refusal then return shard.reply(refusal) end

local id = args.id or job_ids.make(job_ids.new_stem(), job_ids.MOST_PLACES - 1)
commands.write_many("HSET", redis_keys.workflow(id), args.fields)
if not args.is_last then
  redis.call("PEXPIRE", redis_keys.workflow(id), KEEP_PART_MS)
  return shard.reply({ id, "stored", false })
end
start(id)
changes.write_and_wake()
return shard.reply({ id, "created", messages.were_stored or false })
