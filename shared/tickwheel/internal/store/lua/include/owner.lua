-- The service that owns this shard in a role, or false.
local function owner_of(role)
  local owner = call("HMGET", key_of.owner(role), "id", "until")
  return owner[1] and tonumber(owner[2]) > now and owner[1]
end
