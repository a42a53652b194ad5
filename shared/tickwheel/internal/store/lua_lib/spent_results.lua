-- Deleting what a job kept for its next attempt, once it has completed and will have none.
local commands = require("commands")
local flags = require("flags")
local redis_keys = require("redis_keys")

local spent_results = {}

-- One script may complete a thousand jobs, and so cannot copy any number of names for each.
local MOST_NAMES = 100

-- Only the names stay, to show what the job did. The field with the empty name held the steps' size.
local function drop_of_steps(job)
  local key = redis_keys.steps(job.id)
  local count = redis.call("HLEN", key)
  if count == 0 then return end
  local fields = {}
  for _, name in ipairs(count <= MOST_NAMES + 1 and redis.call("HKEYS", key) or {}) do
    if name ~= "" then
      fields[#fields + 1] = name
      fields[#fields + 1] = "null"
    end
  end
  redis.call("UNLINK", key)
  commands.write_many("HSET", key, fields)
end

-- A signal's field stays, so that a repeat of it is known for one.
local function drop_of_waits(job)
  local key = redis_keys.waits(job.id)
  local has_names = redis.call("EXISTS", redis_keys.steps(job.id)) == 1
  for _, field in ipairs(redis.call("HKEYS", key)) do
    local kind = string.match(field, "^(%a+):")
    if kind == "sent" then
      redis.call("HSET", key, field, "")
    elseif kind == "children" then
      require("messages").send({ kind = "drop_results", to = redis.call("HGET", key, field), from = 0 })
    elseif kind == "result" or field == "awaited" or (not has_names and (kind == "sleep" or kind == "signal")) then
      redis.call("HDEL", key, field)
    end
  end
end

function spent_results.drop(job)
  if flags.has(job, flags.HAS_LOG_OR_STEPS) then drop_of_steps(job) end
  if flags.has(job, flags.HAS_WAITS) then drop_of_waits(job) end
end

return spent_results
