#!lua flags=allow-oom
-- Delete those of some idempotency records that have outlived their jobs, and belong to a queue or a tenant.
-- args: digests; of, a queue id or a tenant's name; mark?, to spare those of jobs that came after it.
local idempotency = require("idempotency")
local jobs = require("jobs")
local marks = require("marks")
local queue_ids = require("queue_ids")
local shard = require("shard")

local args = shard.args

for _, digest in ipairs(args.digests) do
  local record = idempotency.read(digest)
  local belongs = record and (record.queue_id == args.of or queue_ids.tenant_of(record.queue_id) == args.of)
  if belongs and marks.is_earlier(record.id, args.mark) and not jobs.load(record.id) then
    idempotency.free(digest, record)
  end
end
return shard.reply(true)
