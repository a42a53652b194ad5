-- Events go into the outbox in the script that causes them, so none is lost or invented.
-- Each is four values: name, job id, the job's packed state, and details. Twins have a list of ids, and perhaps of states.
local function append_events(events)
  -- In batches that the relay can send whole.
  for first = 1, #events, 4000 do
    local batch = #events <= 4000 and events or { unpack(events, first, math.min(first + 3999, #events)) }
    call("XADD", OUTBOX, "*", "events", cmsgpack.pack({ now, batch }))
  end
  local count = 0
  for i = 2, #events, 4 do count = count + (type(events[i]) == "table" and #events[i] or 1) end
  call("HINCRBY", META, "outbox", count)
end

-- An event that concerns no job. `event` is { name, details }.
local function announce(event)
  append_events({ event[1], "", "", event[2] })
end
