#!lua flags=allow-oom
-- Make one step of a rewrite: note some of what this shard holds as changed.
-- args: walk, one of those below; cursor, which is "0" at first; tables, their names.
-- Returns the next cursor, which is "0" at the end.
local commands = require("commands")
local copies = require("journal_copies")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")
local workflows = require("workflows")

local args, walks = shard.args, {}
local NAMES_IN_A_STEP, KEYS_IN_A_STEP = 500, 2000

function walks.jobs()
  local step = redis.call("HSCAN", redis_keys.STATES, args.cursor, "COUNT", NAMES_IN_A_STEP)
  for i = 1, #step[2], 2 do
    if copies.is_kept(jobs.decode(step[2][i], step[2][i + 1])) then shard.note_change("job", step[2][i]) end
  end
  return step[1]
end

function walks.schedules()
  local cursor, ids = commands.scan("HSCAN", redis_keys.PLANS, args.cursor, NAMES_IN_A_STEP / 10)
  for _, id in ipairs(ids) do
    shard.note_change("schedule", id)
    shard.note_change("history", id)
  end
  return cursor
end

-- These things each have a Redis key of their own.
function walks.keys()
  local step = redis.call("SCAN", args.cursor, "MATCH", shard.prefix .. "*", "COUNT", KEYS_IN_A_STEP)
  for _, key in ipairs(step[2]) do
    local kind, name = string.match(key, "^(%a+):(.*)", #shard.prefix + 1)
    if kind == "idempotency" then shard.note_change("idempotency_key", name) end
    if kind == "request" then shard.note_change("request", name) end
    local workflow = kind == "workflow" and workflows.load(name)
    if workflow then workflows.note_whole(workflow) end
  end
  return step[1]
end

function walks.rest()
  for _, name in ipairs(args.tables) do
    for _, field in ipairs(redis.call("HKEYS", redis_keys.table(name))) do
      shard.note_change("row", name .. "\t" .. field)
    end
  end
  for _, field in ipairs(redis.call("HKEYS", redis_keys.INTAKE_OFFSETS)) do
    shard.note_change("intake_mark", field)
  end
  shard.note_change("moved_dead_letters", "")
  return "0"
end

return shard.reply(walks[args.walk]())
