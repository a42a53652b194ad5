-- How long a lease lasts. The script must have the argument `lease_ms`, and may have `short_lease_ms`.
local flags = require("flags")
local job_rules = require("job_rules")
local shard = require("shard")

local leases = {}

-- When a job's lease ends if it is granted or renewed now. Passing a job on too soon costs at worst a second run, so it
-- gets the short lease. But it would break a key's exclusion, or dead-letter a job that may not be run again.
function leases.end_for(job)
  local args = shard.args
  local needs_full = flags.has(job, flags.HOLDS_KEY) or job_rules.of(job).max_lost == 0
  return shard.now + (not needs_full and args.short_lease_ms or args.lease_ms)
end

return leases
