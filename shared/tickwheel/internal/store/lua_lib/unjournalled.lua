-- The list of what has changed since the journal last took a copy. It has only names, so noting a change is cheap, and
-- something that changes many times is read once.
--   job, schedule, workflow    its id
--   history                    a schedule's id, to read its runs too
--   member                     a workflow's id, a colon and a place
--   idempotency_key, request   the digest
--   row                        a table's name, a tab and the row's
--   intake_mark                its field
--   moved_dead_letters         the empty name
local redis_keys = require("redis_keys")
local shard = require("shard")

local unjournalled = {}

local NAMES_IN_AN_ENTRY = 1000
local kinds, names_of = {}, {}

-- The list to which this script appends the names of a kind.
function unjournalled.of_kind(kind)
  if not names_of[kind] then
    kinds[#kinds + 1], names_of[kind] = kind, {}
  end
  return names_of[kind]
end

function unjournalled.write()
  for _, kind in ipairs(kinds) do
    local names = names_of[kind]
    for first = 1, #names, NAMES_IN_AN_ENTRY do
      local some = { unpack(names, first, math.min(first + NAMES_IN_AN_ENTRY - 1, #names)) }
      redis.call("XADD", redis_keys.UNJOURNALLED, "*", kind, cmsgpack.pack(some), "at", shard.now)
    end
  end
end

return unjournalled
