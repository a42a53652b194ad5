-- A rank is a score that sorts jobs by priority, highest first, and then by time. At priority 0 it is just the time.
local job_rules = require("job_rules")

-- This is more than any time before the year 2500, and leaves every rank exact.
local ranks = { SPAN = 2 ^ 44 }

function ranks.at(priority, time) return time - priority * ranks.SPAN end

function ranks.of(job, time) return ranks.at(job_rules.of(job).priority, time) end

-- Returns the priority and the time.
function ranks.split(rank) return 0 - math.floor(rank / ranks.SPAN), rank % ranks.SPAN end

return ranks
