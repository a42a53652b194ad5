-- Refusing a call, before it does anything, on a shard that lacks what its journal has. shard.lua asks this first.
-- A call may have these arguments:
--   journal          the latest position that its caller knows the journal to have, or 0
--   rebuilder        the token of the rebuild that has this shard
--   even_if_behind   it may run on any shard
local journal_gate = {}

local function refuse(word) error(word) end

function journal_gate.check(shard)
  local args = shard.args
  if args.even_if_behind then return end
  local position, rebuilder = unpack(redis.call("HMGET", shard.prefix .. "journal", "position", "rebuilder"))
  if args.rebuilder then
    if args.rebuilder ~= rebuilder then refuse("REBUILD_LOST") end
  elseif not shard.is_journalled or (tonumber(position) or 0) < args.journal then
    refuse("BEHIND_JOURNAL")
  end
end

return journal_gate
