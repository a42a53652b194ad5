-- A job that need not ask for its key leaves the wheel early, so that it is at its executor when it falls due.
local lead = { MOST_MS = 150 }

-- Such jobs leave together in steps, since a batch costs little more than one job.
local STEP_MS = 50

function lead.leaves_at(due) return math.ceil((due - lead.MOST_MS) / STEP_MS) * STEP_MS end

return lead
