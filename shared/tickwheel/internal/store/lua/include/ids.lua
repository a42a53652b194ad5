-- Job ids are version 7 UUIDs: time, a counter, the shard, the caller's random digits, and a place in the batch.
-- Within a shard they sort in order of arrival, even if the clock steps back. ids.py reads the same layout.
local id_time, id_counter

-- All but the last four digits of the ids of one batch.
local function new_id_stem()
  if not id_time then
    local last = call("HMGET", META, "id_time", "id_counter")
    id_time, id_counter = tonumber(last[1]) or 0, tonumber(last[2]) or 0
  end
  if now > id_time then
    id_time, id_counter = now, 0
  elseif id_counter < 0xfff then
    id_counter = id_counter + 1
  else
    id_time, id_counter = id_time + 1, 0
  end
  call("HSET", META, "id_time", id_time, "id_counter", id_counter)
  return string.format("%08x-%04x-7%03x-%s", math.floor(id_time / 0x10000), id_time % 0x10000, id_counter, args.id_tail)
end

local function created_at(id)
  return tonumber(string.sub(id, 1, 8), 16) * 0x10000 + tonumber(string.sub(id, 10, 13), 16)
end

-- Jobs whose ids date from `at` or earlier may belong to a version of their schedule that is void.
local function note_voiding(at)
  call("HSET", META, "voided_at", math.max(at, tonumber(call("HGET", META, "voided_at")) or 0))
end
