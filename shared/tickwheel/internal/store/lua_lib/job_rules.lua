-- The options of a job that scripts act on. They are packed at the end of its state, as jobs/state.py lays them out.
-- A job with only defaults, which scripts call plain, has the empty string for its rules.
local job_rules = {
  -- These are the values of `overlap`.
  SKIP = "s",
  WAIT = "w",
  ORDERED = "o",
  REPLACE = "r",
  ALLOW = "a",
}

local LAYOUT = "<c1HHdddI4Bsss"

local decoded = {
  [""] = { overlap = job_rules.ALLOW, max_lost = 5, expires = 0, sla = -1, key = "", schedule = "", idempotency = "" },
}

function job_rules.of(job)
  local rules = decoded[job.rules]
  if not rules then
    local overlap, limit, max_lost, expires, grace, sla, epoch, supersedes, key, schedule, idempotency =
      struct.unpack(LAYOUT, job.rules)
    rules = {
      overlap = overlap,
      limit = limit,
      max_lost = max_lost,
      expires = expires,
      grace = grace,
      sla = sla,
      epoch = epoch,
      supersedes = supersedes == 1,
      key = key,
      schedule = schedule,
      idempotency = idempotency,
    }
    decoded[job.rules] = rules
  end
  return rules
end

return job_rules
