-- Putting a job in the wheel.
-- include: holders

-- A job that takes no key leaves early, so that it is at its executor when it falls due.
-- Such jobs leave together in steps, since a batch costs little more than one job.
local LEAD, STEP = 150, 50

local function put_in_wheel(job, due)
  local rules = rules_of(job)
  job.due = due
  if rules.overlap == ALLOW then
    return move(job, SCHEDULED, math.ceil((due - LEAD) / STEP) * STEP)
  end
  -- `skip` and `replace` judge first attempts only, and never a catch-up.
  local waits = rules.overlap == WAIT or rules.overlap == ORDERED or job.attempt > 0 or has(job, CATCH_UP)
  if waits and not has(job, HOLDS_KEY) then join_line(job, due) end
  move(job, SCHEDULED, due)
end

-- Between attempts only an `ordered` job keeps its key.
local function run_again(job, due)
  if rules_of(job).overlap ~= ORDERED then release_key(job) end
  put_in_wheel(job, due)
end
