#!lua flags=allow-oom
-- Note each tenant's pending and running jobs in its counters of the present step, unless the shard has done so.
-- A tenant that has none gets no counter, so the tenant * notes that there was a sample.
-- args: step_ms, keep_ms.
local backlog = require("backlog")
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local step = math.floor(shard.now / shard.args.step_ms)

local function add(tenant, field, count)
  if count == 0 then return end
  local key = redis_keys.counters("activity:" .. tenant .. ":" .. step)
  redis.call("HINCRBY", key, field, count)
  redis.call("PEXPIRE", key, shard.args.keep_ms, "NX")
end

if redis.call("EXISTS", redis_keys.counters("activity:*:" .. step)) == 1 then return shard.reply(false) end
add("*", "sampled", 1)

local function tenant_of(queue_id) return string.match(queue_id, "^[^/]*") end

for _, queue_id in ipairs(redis.call("SMEMBERS", redis_keys.QUEUE_IDS)) do
  local waiting, leased = redis_keys.index("waiting", queue_id), redis_keys.index("leased", queue_id)
  local pending, prioritized = redis_keys.index("pending", queue_id), redis_keys.index("prioritized", queue_id)
  if redis.call("EXISTS", waiting, leased, pending, prioritized) > 0 then
    add(tenant_of(queue_id), "pending", backlog.ready(queue_id) + redis.call("ZCARD", waiting))
    add(tenant_of(queue_id), "processing", redis.call("ZCARD", leased))
  end
end
for _, queue_id in ipairs(commands.up_to(redis_keys.NEXT_DUE, backlog.FIRST_TIMELY_SECOND * 1000, -1)) do
  local overdue = backlog.overdue(queue_id, commands.read_number(redis_keys.WHEEL_SIZES, queue_id))
  add(tenant_of(queue_id), "pending", overdue)
end
return shard.reply(true)
