-- Clearing a dead letter's steps, so that they happen again. A wait is a step too, and may have only begun.
local announcements = require("announcements")
local commands = require("commands")
local flags = require("flags")
local redis_keys = require("redis_keys")
local steps = require("steps")

local step_clearing = {}

local IS_WAIT = { sleep = true, signal = true, children = true }

-- A restore counts afresh, and so may have counted less than is given back.
local function give_back_room(key, what, amount)
  redis.call("HSET", key, what, math.max(0, (commands.read_number(key, what) or 0) - amount))
end

-- Call it before the step's result is deleted.
local function clear_wait(job, name)
  local key, steps_key = redis_keys.waits(job.id), redis_keys.steps(job.id)
  local children = redis.call("HGET", key, "children:" .. name)
  if children then announcements.abandon_children(job, children) end
  local was_open = redis.call("HDEL", key, "sleep:" .. name, "signal:" .. name, "children:" .. name) > 0
  -- A backup may have a sleep that is over only as a step.
  local was_begun = was_open or redis.call("HEXISTS", steps_key, name) == 1
  if was_begun then give_back_room(key, "count", 1) end

  -- A signal that came too late for its wait is kept for the new one.
  local signal = redis.call("HGET", key, "sent:" .. name)
  if not signal or (signal ~= "" and was_begun) then return end
  redis.call("HDEL", key, "sent:" .. name)
  give_back_room(key, "signals", 1)
  give_back_room(key, "signal_bytes", signal == "" and redis.call("HSTRLEN", steps_key, name) or #signal)
end

-- Signals that the handler has yet to read are kept.
local function clear_all_waits(job)
  local key = redis_keys.waits(job.id)
  for _, field in ipairs(redis.call("HKEYS", key)) do
    local kind, name = string.match(field, "^(%a+):(.*)")
    if IS_WAIT[kind] or (kind == "sent" and redis.call("HGET", key, field) == "") then clear_wait(job, name) end
  end
  redis.call("HDEL", key, "count")
end

-- `names` is a list with no repeats, or "all".
function step_clearing.clear(job, names)
  local has_waits = flags.has(job, flags.HAS_WAITS)
  if names == "all" then
    if has_waits then clear_all_waits(job) end
    return redis.call("UNLINK", redis_keys.steps(job.id))
  end
  for _, name in ipairs(names) do
    if has_waits then clear_wait(job, name) end
    steps.forget(job, name)
  end
end

return step_clearing
