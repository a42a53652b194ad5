-- Making the jobs of a schedule's due times.
-- include: creation, history
local stem, place = nil, 0

-- An edit moves the cursor back, perhaps over an occurrence that an operator had cancelled.
local function has_occurrence(schedule, at)
  for _, row in ipairs(call("ZRANGE", key_of.history(schedule), at, at, "BYSCORE")) do
    if not is_job_row(row) or has(load_job(row), OCCURRENCE) then return true end
  end
end

-- `work` has the lane, type and rules of the job.
local function make_occurrence(schedule, plan, work, at, due, flags, body)
  if has_occurrence(schedule, at) then return end
  if not stem or place > 0xffff then stem, place = new_id_stem(), 0 end
  local id = string.format("%s%04x", stem, place)
  create_job(id, work.lane, work.type, work.rules, body, at, due, flags)
  call("ZADD", key_of.history(schedule), at, id)
  place, plan.made = place + 1, plan.made + 1
end
