-- Making a job claimable: through Kafka, or from a shelf.
-- include: changes
local SUSPECT_AFTER = 2 -- lost leases, after which a job may be what kills its executors

-- A shelf's name is "!" for suspects or "+" for others, and then the type.
local function shelf_of(job) return (job.lost >= SUSPECT_AFTER and "!" or "+") .. job.type end

local function shelve(job)
  call("SADD", key_of.shelves(job.lane), shelf_of(job))
  call("ZADD", key_of.shelf(job.lane, shelf_of(job)), job.due, job.id)
  move(job, PARKED, job.due)
end

local function unshelve(job)
  local key = key_of.shelf(job.lane, shelf_of(job))
  call("ZREM", key, job.id)
  if call("EXISTS", key) == 0 then call("SREM", key_of.shelves(job.lane), shelf_of(job)) end
end

-- A new dispatch number voids every Kafka record sent for the job so far.
local function make_pending(job)
  job.dispatch = job.dispatch + 1
  if job.lost >= SUSPECT_AFTER then shelve(job) else move(job, PENDING, job.due) end
end
