#!lua flags=no-writes
-- How long the latest completed runs of some schedules took.
-- args: ids; count, the runs wanted of each; rows, how far back in its history to look.
-- Returns for each schedule a list of milliseconds.
-- include: history
local function duration_of(row)
  if is_job_row(row) then
    local job = load_job(row)
    return job and job.status == COMPLETED and math.abs(job.at) - job.started
  end
  local outcome = cmsgpack.unpack(row)
  return outcome[2] == COMPLETED and outcome[5] - outcome[4]
end

local found = {}
for i, id in ipairs(args.ids) do
  local durations = {}
  for _, row in ipairs(call("ZRANGE", key_of.history(id), now, "-inf", "BYSCORE", "REV", "LIMIT", 0, args.rows)) do
    durations[#durations + 1] = duration_of(row) or nil
    if #durations == args.count then break end
  end
  found[i] = durations
end
return reply(found)
