#!lua flags=no-writes
-- Read the idempotency records that outlive their jobs. The others are read with their jobs.
-- args: digests.
-- Returns a list of { digest, job id, queue id, type, until when it lasts }.
local exports = require("exports")
local idempotency = require("idempotency")
local jobs = require("jobs")
local shard = require("shard")

local found = {}
for _, digest in ipairs(shard.args.digests) do
  local record = idempotency.read(digest)
  if record and record.keep_until > shard.now and not exports.is_backed_up(jobs.load(record.id)) then
    found[#found + 1] = { digest, record.id, record.queue_id, record.type, record.keep_until }
  end
end
return shard.reply(found)
