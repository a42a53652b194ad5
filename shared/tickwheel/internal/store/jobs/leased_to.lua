#!lua flags=no-writes
-- Make one step of a search for the running jobs of one executor. The search may name a job twice.
-- args: worker; cursors?, what the last step returned as still to search.
-- Returns { ids, their leases, what is still to search as a list of { queue id, cursor } }.
local commands = require("commands")
local jobs = require("jobs")
local redis_keys = require("redis_keys")
local shard = require("shard")

local cursors, budget = shard.args.cursors, 1000
if not cursors then
  cursors = {}
  for i, queue_id in ipairs(redis.call("HKEYS", redis_keys.LEASE_LENGTHS)) do
    cursors[i] = { queue_id, "0" }
  end
end

local ids, leases = {}, {}
while #cursors > 0 and budget > 0 do
  local queue_id, cursor = unpack(table.remove(cursors))
  local next_cursor, found = commands.scan("ZSCAN", redis_keys.index("leased", queue_id), cursor, budget)
  if next_cursor ~= "0" then table.insert(cursors, { queue_id, next_cursor }) end
  for _, job in ipairs(jobs.load_many(found)) do
    if job.worker == shard.args.worker then
      ids[#ids + 1], leases[#leases + 1] = job.id, job.lease
    end
  end
  budget = budget - #found - 1
end
return shard.reply({ ids, leases, cursors })
