-- Whether a job's dependencies let it start. This is the one place that gives `dependency_mode` its meaning.
local statuses = require("statuses")

local dependency_modes = {}

local ENDINGS = {
  [statuses.DEAD] = "was dead-lettered",
  [statuses.CANCELLED] = "was cancelled",
  [statuses.SKIPPED] = "was skipped",
  [statuses.ABSENT] = "is no longer kept",
}

-- `status_of(i)` is how the i-th of `count` dependencies ended, or any other letter if it has not. Unless `has_failures`,
-- none has ended badly. Returns "start", "wait", or "skip" with the number of a dependency that is to blame.
function dependency_modes.judge(mode, count, status_of, has_failures)
  local is_any_open = false
  -- Jobs end roughly in order, so the last is the likeliest to decide.
  for i = count, 1, -1 do
    local status = status_of(i)
    if status == statuses.COMPLETED then
      if mode == "any" then return "start" end
    elseif not ENDINGS[status] then
      if mode == "ended" or (mode == "all" and not has_failures) then return "wait" end
      is_any_open = true
    elseif mode == "all" then
      return "skip", i
    end
  end
  if is_any_open then return "wait" end
  if mode == "any" and count > 0 then return "skip", 1 end
  return "start"
end

-- The details of a skip. `name` says which dependency is to blame.
function dependency_modes.blame(mode, name, id, status)
  local cause = mode == "any" and "none of its dependencies completed: " or "its dependency "
  return { reason = cause .. name .. " " .. ENDINGS[status], caused_by = id }
end

return dependency_modes
