#!lua flags=no-writes
-- Find which other job of a key was the last to end, having run, while one job waited.
-- args: id and key, of the job that waited; after and up_to, its wait; lanes;
--       most, the ended jobs to look at.
-- Returns { its id, when it ended }, or false.
-- include: state
local found, left = false, args.most
for _, name in ipairs({ "completed", "dead", "cancelled" }) do
  for _, lane in ipairs(args.lanes) do
    local after = found and found[2] or args.after
    local share = math.min(left, math.ceil(args.most / 4))
    local ids = call("ZRANGE", key_of.index(name, lane), args.up_to, after + 1, "BYSCORE", "REV", "LIMIT", 0, share)
    for _, job in ipairs(load_jobs(ids)) do
      local rules = job and job.id ~= args.id and job.attempt > 0 and rules_of(job)
      if rules and rules.key == args.key and rules.overlap ~= ALLOW then
        found = { job.id, job.at }
        break
      end
    end
    left = left - #ids
    if left == 0 then return reply(found) end
  end
end
return reply(found)
