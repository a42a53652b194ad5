-- The lines that a job's attempts have logged, as a list of chunks. ../model/attempt_log.py explains those.
local changes = require("changes")
local flags = require("flags")
local jobs = require("jobs")
local log_heads = require("log_heads")
local redis_keys = require("redis_keys")
local shard = require("shard")

local log_lines = {}

-- A chunk has its start, count, size, attempt and time, and then lines that Lua never decodes. logs/logs.py reads it.
local LAYOUT = "<dI4I4I4d"
local ATTEMPTS_WORTH = 4

local function size_of(chunk) return (select(3, struct.unpack(LAYOUT, chunk))) end

-- An attempt keeps its opening and its newest lines, and a job its newest attempts.
local function drop_the_excess(key, head, most)
  while head.attempt_size > most and head.droppable > 1 do
    local oldest = redis.call("LINDEX", key, -head.droppable)
    redis.call("LREM", key, -1, oldest)
    head.size, head.attempt_size = head.size - size_of(oldest), head.attempt_size - size_of(oldest)
    head.droppable = head.droppable - 1
  end
  while head.size > math.max(ATTEMPTS_WORTH * most, head.attempt_size) do
    head.size = head.size - size_of(redis.call("LPOP", key))
  end
end

local function append(job, report)
  local key, head, most = redis_keys.log_lines(job.id), log_heads.read(job.id), shard.args.most_bytes
  if head.attempt ~= job.attempt then
    head.attempt, head.earlier, head.attempt_size, head.droppable = job.attempt, head.count, 0, 0
  end
  local base = shard.args.goes_last and head.count or head.earlier
  for _, chunk in ipairs(report.chunks) do
    local start, count, size, at, lines = unpack(chunk)
    if base + start >= head.count then
      redis.call("RPUSH", key, struct.pack(LAYOUT, base + start, count, size, job.attempt, at) .. lines)
      head.count, head.size, head.attempt_size = base + start + count, head.size + size, head.attempt_size + size
      if head.droppable > 0 or head.attempt_size > most / 4 then head.droppable = head.droppable + 1 end
    end
  end
  drop_the_excess(key, head, most)
  head.progress = report.progress or head.progress
  log_heads.write(job.id, head)
  if not flags.has(job, flags.HAS_LINES) then
    flags.set(job, flags.HAS_LINES)
    changes.save(job)
  end
end

-- Carry out logs/append.lua, and return its reply.
function log_lines.append_reports()
  local args, verdict = shard.args, "stored"
  -- The services of format 1 would delete a job and leave its lines behind.
  if shard.format == 1 then return verdict end
  local requests = args.request and require("requests")
  if requests and requests.read(args.request) then return verdict end
  if requests and not requests.has_room(args.tenant) then return "no_room" end
  for _, report in ipairs(args.reports) do
    local job = jobs.load(report.id)
    if jobs.holds_lease(job, report.lease) then
      append(job, report)
    else
      verdict = "lost"
    end
  end
  if requests and verdict == "stored" then requests.remember(args.request, args.tenant, true) end
  return verdict
end

return log_lines
