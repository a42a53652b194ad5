-- The stored statuses of a job. ../README.md gives the meaning of each, and jobs/state.py has the same letters.
local statuses = {
  SCHEDULED = "s",
  BLOCKED = "b",
  WAITING = "w",
  THROTTLED = "t",
  PENDING = "p",
  PRIORITIZED = "q",
  PARKED = "k",
  RETURNED = "j",
  PROCESSING = "r",
  COMPLETED = "c",
  DEAD = "d",
  CANCELLED = "x",
  SKIPPED = "n",
  -- This one is never stored. A job has it before it is created and once it is deleted.
  ABSENT = "-",
}

function statuses.is_claimable(status)
  return status == statuses.PENDING or status == statuses.PRIORITIZED or status == statuses.PARKED
end

function statuses.has_ended(status)
  return status == statuses.COMPLETED
    or status == statuses.DEAD
    or status == statuses.CANCELLED
    or status == statuses.SKIPPED
end

return statuses
