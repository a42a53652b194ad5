-- How far this shard has been journalled. ../journal/README.md gives the fields.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local journal = {}

function journal.read(field) return commands.read_number(redis_keys.JOURNAL, field) or 0 end

function journal.write(...) redis.call("HSET", redis_keys.JOURNAL, ...) end

-- `state` is "on", "off" or "behind".
function journal.set_state(state)
  local on, behind = state == "on" and 1 or 0, state == "behind" and 1 or 0
  -- stylua: ignore
  redis.call("BITFIELD", shard.header,
    "SET", "u1", shard.switches.JOURNAL, on, "SET", "u1", shard.switches.BEHIND_JOURNAL, behind)
  if state == "behind" then redis.call("HSETNX", redis_keys.JOURNAL, "noticed_ms", shard.now) end
  return state
end

function journal.state()
  return shard.is_on(shard.switches.BEHIND_JOURNAL) and "behind" or shard.is_journalled and "on" or "off"
end

function journal.forget()
  redis.call("UNLINK", redis_keys.JOURNAL, redis_keys.UNJOURNALLED, redis_keys.UNJOURNALLED_STARTS)
end

-- A job that must never start twice leaves the wheel only once the journal has its time. A rebuild can then tell from
-- that time alone whether the job may have started.
function journal.hold_start(job)
  redis.call("ZADD", redis_keys.UNJOURNALLED_STARTS, journal.read("position"), job.id)
  shard.wake("journal")
end

function journal.is_start_held(job) return redis.call("ZSCORE", redis_keys.UNJOURNALLED_STARTS, job.id) ~= false end

return journal
