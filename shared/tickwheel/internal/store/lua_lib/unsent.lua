-- The batches of pending jobs that the dispatcher has yet to see into Kafka.
local flags = require("flags")
local job_groups = require("job_groups")
local redis_keys = require("redis_keys")

-- A batch is full at this weight, in which a large job counts as many.
local unsent = { FULL_WEIGHT = 1000 }

local LARGE_WEIGHT = 32
local batches = {}

local function weight_of(job) return flags.has(job, flags.LARGE) and LARGE_WEIGHT or job_groups.size(job) end

function unsent.add(job)
  local batch = batches[#batches]
  if not batch or batch.weight >= unsent.FULL_WEIGHT then
    batch = { ids = {}, weight = 0 }
    batches[#batches + 1] = batch
  end
  job_groups.append_ids(batch.ids, job)
  batch.weight = batch.weight + weight_of(job)
end

-- Returns whether there is any new batch.
function unsent.write()
  for _, batch in ipairs(batches) do
    redis.call("XADD", redis_keys.UNSENT, "*", "jobs", cmsgpack.pack(batch.ids), "weight", batch.weight)
  end
  return #batches > 0
end

return unsent
