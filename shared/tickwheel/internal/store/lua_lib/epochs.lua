-- A schedule's epoch counts the changes that affect its unstarted jobs: pauses in its low 16 bits, and edits of what
-- the jobs do in the rest. Each job carries the epoch that it was made in. A change deals at once with the jobs in the
-- schedule's history, and any older ones are caught by their epoch when they fall due or are claimed.
local commands = require("commands")
local job_ids = require("job_ids")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")

local epochs = {}

local EDIT_STEP = 0x10000
-- Jobs whose ids date from this time or earlier may be of a past epoch.
local doubt_up_to

local function read_doubt() return commands.read_number(redis_keys.META, "voided_at") or 0 end

function epochs.doubt_jobs_up_to(at) redis.call("HSET", redis_keys.META, "voided_at", math.max(at, read_doubt())) end

function epochs.doubt_all_jobs() epochs.doubt_jobs_up_to(commands.read_number(redis_keys.META, "id_time") or 0) end

-- Most jobs are newer than the shard's last change of epoch, and need no look at their schedule.
local function is_in_doubt(job_id)
  doubt_up_to = doubt_up_to or read_doubt()
  return doubt_up_to > 0 and job_ids.created_at(job_id) <= doubt_up_to
end

-- Returns "void" if the job's schedule has since been paused or deleted, "outdated" if it was edited, or else false.
function epochs.judge(job)
  local rules = job_rules.of(job)
  if rules.schedule == "" or not is_in_doubt(job.id) then return false end
  local plan = redis.call("HGET", redis_keys.PLANS, rules.schedule)
  local epoch = plan and #plan >= 4 and struct.unpack("<I4", plan)
  if not epoch or epoch % EDIT_STEP ~= rules.epoch % EDIT_STEP then return "void" end
  return epoch ~= rules.epoch and "outdated"
end

return epochs
