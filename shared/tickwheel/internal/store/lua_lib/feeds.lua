-- A feed is a Redis stream of what has happened, which a dispatcher empties: LIVE into Kafka for event streams, and
-- WEBHOOKS into deliveries. An entry is a tenant and a batch of its changes. ../feeds/changes.py reads a change.
local job_groups = require("job_groups")
local job_rules = require("job_rules")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local feeds = { LIVE = "live", WEBHOOKS = "webhooks" }

-- With these two limits, a batch of LIVE always fits in a Kafka record.
local CHANGES_IN_A_BATCH, MOST_TEXT_BYTES = 100, 1000

local SHOWN_STATUSES = {
  [statuses.SCHEDULED] = "scheduled",
  [statuses.BLOCKED] = "scheduled",
  [statuses.PROCESSING] = "processing",
  [statuses.COMPLETED] = "completed",
  [statuses.DEAD] = "deadletter",
  [statuses.CANCELLED] = "cancelled",
  [statuses.SKIPPED] = "skipped",
}

-- A stored status as users see it.
function feeds.shown(status) return SHOWN_STATUSES[status] or "pending" end

local function shortened(text) return text and string.sub(text, 1, MOST_TEXT_BYTES) end

local function unless_empty(text) return text ~= "" and text or nil end

-- Describe a job, and its group, as it is now. `about` may have `error` and `reason`.
function feeds.describe(job, about)
  local rules, ids = job_rules.of(job), {}
  job_groups.append_ids(ids, job)
  return {
    at = shard.now,
    ids = ids,
    data = {
      queue_name = string.match(job.queue_id, "/(.*)"),
      job_type = job.type,
      status = feeds.shown(job.status),
      attempt = job.attempt,
      priority = rules.priority,
      key = unless_empty(rules.key),
      schedule_id = unless_empty(rules.schedule),
      workflow_id = rules.workflow,
      duration_ms = job.status == statuses.COMPLETED and shard.now - job.started or nil,
      error = shortened(about.error),
      reason = shortened(about.reason),
    },
  }
end

function feeds.append(feed, tenant, changes)
  local key = redis_keys.feed(feed)
  -- A dispatcher goes on reading until the feed is empty, so only the first entry needs a hint.
  if redis.call("XLEN", key) == 0 then shard.wake("feed:" .. feed) end
  for first = 1, #changes, CHANGES_IN_A_BATCH do
    local batch = { unpack(changes, first, math.min(first + CHANGES_IN_A_BATCH - 1, #changes)) }
    redis.call("XADD", key, "*", tenant, cmsgpack.pack(batch))
  end
end

return feeds
