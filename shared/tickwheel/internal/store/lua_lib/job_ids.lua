-- Job ids are version 7 UUIDs: the time, a counter, the shard, the caller's random digits, and a place in the batch.
-- Within a shard they sort in order of arrival, even if the clock steps back. ../ids.py reads the same layout.
local redis_keys = require("redis_keys")
local shard = require("shard")

local job_ids = { MOST_PLACES = 0x10000 }

local time, counter

-- All but the last four digits of the ids of one batch. The script must have the argument `id_tail`.
function job_ids.new_stem()
  if not time then
    local last = redis.call("HMGET", redis_keys.META, "id_time", "id_counter")
    time, counter = tonumber(last[1]) or 0, tonumber(last[2]) or 0
  end
  if shard.now > time then
    time, counter = shard.now, 0
  elseif counter < 0xfff then
    counter = counter + 1
  else
    time, counter = time + 1, 0
  end
  redis.call("HSET", redis_keys.META, "id_time", time, "id_counter", counter)
  return string.format("%08x-%04x-7%03x-%s", math.floor(time / 0x10000), time % 0x10000, counter, shard.args.id_tail)
end

function job_ids.make(stem, place) return string.format("%s%04x", stem, place) end

function job_ids.shard_of(id) return tonumber(string.sub(id, 21, 23), 16) end

function job_ids.place_of(id) return tonumber(string.sub(id, 33), 16) end

-- A member's id is its workflow's, with the member's own shard and place.
function job_ids.of_member(workflow_id, its_shard, place)
  return string.format(
    "%s%03x%s%04x",
    string.sub(workflow_id, 1, 20),
    its_shard,
    string.sub(workflow_id, 24, 32),
    place
  )
end

function job_ids.created_at(id)
  return tonumber(string.sub(id, 1, 8), 16) * 0x10000 + tonumber(string.sub(id, 10, 13), 16)
end

return job_ids
