-- An idempotency record says which job a producer's idempotency key made. It is found by a digest of that key, and is
-- { id, queue_id, type, keep_until }. It lasts until its job has ended and `keep_until` has passed.
local redis_keys = require("redis_keys")
local shard = require("shard")

local idempotency = {}

-- The `keep_until` of a record that is held until its producer releases it: the end of the year 9999.
idempotency.HELD = 253402214400000

function idempotency.read(digest)
  local packed = digest ~= "" and redis.call("GET", redis_keys.idempotency_record(digest))
  local stored = packed and cmsgpack.unpack(packed)
  return stored and { id = stored.id, queue_id = stored.lane, type = stored.type, keep_until = stored.keep_until }
end

-- `job` needs only its id, queue id and type. Any further arguments are options of SET.
function idempotency.write(digest, job, keep_until, ...)
  local stored = { id = job.id, lane = job.queue_id, type = job.type, keep_until = keep_until }
  redis.call("SET", redis_keys.idempotency_record(digest), cmsgpack.pack(stored), ...)
end

-- The journal has the record of an unfinished job with that job.
function idempotency.note_change(digest, record)
  shard.note_change("idempotency_key", digest)
  shard.note_change("job", record.id)
end

-- Let the record of a job that has ended expire in its time.
function idempotency.let_expire(digest, job)
  local record = idempotency.read(digest)
  if record and record.id == job.id then
    redis.call("PEXPIRE", redis_keys.idempotency_record(digest), record.keep_until - shard.now)
    shard.note_change("idempotency_key", digest)
  end
end

-- Whether a job's producer has yet to release its key, and so may still send the job again.
function idempotency.is_held(digest, job)
  local record = idempotency.read(digest)
  return record and record.id == job.id and record.keep_until == idempotency.HELD
end

-- Let a job's key make another job, unless it has already. Returns whether the key was still this job's.
function idempotency.free(digest, job)
  local record = idempotency.read(digest)
  if not record or record.id ~= job.id then return false end
  redis.call("DEL", redis_keys.idempotency_record(digest))
  idempotency.note_change(digest, record)
  return true
end

-- Keep or restore the record of a job that will run again, unless its key has made another job since.
function idempotency.keep(digest, job)
  idempotency.write(digest, job, 0, "NX")
  if idempotency.read(digest).id == job.id then redis.call("PERSIST", redis_keys.idempotency_record(digest)) end
end

return idempotency
