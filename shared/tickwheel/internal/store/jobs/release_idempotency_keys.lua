#!lua flags=allow-oom
-- Give held idempotency records their usual life, counted from now. Any other record is left as it is.
-- args: digests, keep_key_ms.
-- Returns how many were held.
local idempotency = require("idempotency")
local redis_keys = require("redis_keys")
local shard = require("shard")

local keep_ms, released = shard.args.keep_key_ms, 0
for _, digest in ipairs(shard.args.digests) do
  local record = idempotency.read(digest)
  if record and record.keep_until == idempotency.HELD then
    -- A record has no expiry while its job is unfinished, and gets one from `keep_until` as the job ends.
    if redis.call("PTTL", redis_keys.idempotency_record(digest)) < 0 then
      idempotency.write(digest, record, shard.now + keep_ms)
    else
      idempotency.write(digest, record, shard.now + keep_ms, "PX", keep_ms)
    end
    idempotency.note_change(digest, record)
    released = released + 1
  end
end
return shard.reply(released)
