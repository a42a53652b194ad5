-- The head of a job's log lines: how they are numbered, the room that they take, and the job's progress.
local redis_keys = require("redis_keys")

local log_heads = {}

local LAYOUT = "<ddI4I4I4I4"
local EMPTY = struct.pack(LAYOUT, 0, 0, 0, 0, 0, 0)

function log_heads.read(job_id)
  local packed = redis.call("HGET", redis_keys.LOG_HEADS, job_id) or EMPTY
  local count, earlier, attempt, size, attempt_size, droppable, rest = struct.unpack(LAYOUT, packed)
  return {
    -- These count the lines ever logged, and those of them that came before `attempt`, dropped or not.
    count = count,
    earlier = earlier,
    attempt = attempt,
    size = size,
    attempt_size = attempt_size,
    -- This many chunks at the end of the list are past the attempt's opening.
    droppable = droppable,
    progress = string.sub(packed, rest),
  }
end

function log_heads.write(job_id, head)
  local packed =
    struct.pack(LAYOUT, head.count, head.earlier, head.attempt, head.size, head.attempt_size, head.droppable)
  redis.call("HSET", redis_keys.LOG_HEADS, job_id, packed .. head.progress)
end

return log_heads
