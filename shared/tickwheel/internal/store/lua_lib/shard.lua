-- The call that a script is serving: its shard, its arguments, its time and the shard's format.
-- KEYS[1] is the shard's key prefix, hash tag included. ARGV[1] is the named arguments as MessagePack.
-- ARGV[2] is given only by tests, and stands in for Redis's clock.
local shard = { prefix = KEYS[1], args = cmsgpack.unpack(ARGV[1]), clock = tonumber(ARGV[2]) }

if not shard.clock then
  local time = redis.call("TIME")
  shard.clock = time[1] * 1000 + time[2] / 1000
end
-- Times are whole milliseconds since 1970.
shard.now = math.floor(shard.clock)

-- The header is a string whose first byte is four switches and the format. A shard that has none is in format 1.
shard.header = shard.prefix .. "header"
function shard.counter_at(place) return 72 + 48 * place end

-- A call whose write will be acknowledged raises its caller's write counter, in the command that reads the format.
-- The argument is { the counter's place, and the `restored_at` and count that Redis last acknowledged }.
local known = shard.args.write_counter
local header
if known then
  local at = shard.counter_at(known[1])
  -- stylua: ignore
  header = redis.call("BITFIELD", shard.header,
    "GET", "u8", "0", "GET", "u48", "8", "INCRBY", "u48", at, "1", "SET", "u16", "56", known[1])
  -- A counter that has gone back stays there until its caller knows. Calls whose replies are lost must not raise it.
  if header[2] < known[2] or (header[2] == known[2] and header[3] <= known[3]) then
    header[3] = redis.call("BITFIELD", shard.header, "INCRBY", "u48", at, -1)[1]
  end
else
  header = redis.call("BITFIELD_RO", shard.header, "GET", "u8", "0")
end
shard.format = math.max(1, header[1] % 16)

-- Each switch is a bit of the header, so a feature that is off costs no command.
shard.switches = { JOURNAL = 0, LISTENERS = 1, BEHIND_JOURNAL = 2 }
function shard.is_on(switch) return bit.band(header[1], bit.rshift(128, switch)) ~= 0 end

shard.is_journalled = shard.is_on(shard.switches.JOURNAL)
if shard.args.journal or shard.args.rebuilder or shard.is_on(shard.switches.BEHIND_JOURNAL) then
  require("journal_gate").check(shard)
end

local unjournalled

function shard.changes_of_kind(kind)
  unjournalled = unjournalled or require("unjournalled")
  return unjournalled.of_kind(kind)
end

-- Have the journal, if it is on, take a new copy of something. unjournalled.lua lists the kinds.
function shard.note_change(kind, name)
  if shard.is_journalled then table.insert(shard.changes_of_kind(kind), name) end
end

-- Every reply carries the clock, from which services keep their estimate of it.
function shard.reply(value)
  if unjournalled then unjournalled.write() end
  return cmsgpack.pack({ shard.clock, known and { header[2], header[3], value } or value })
end

-- Tell services that this shard has work, or that a queue has. The hint may be lost, since they also ask now and then.
function shard.wake(channel, queue_id)
  redis.call("PUBLISH", string.match(shard.prefix, "^[^:]*:") .. channel, queue_id or shard.prefix)
end

return shard
