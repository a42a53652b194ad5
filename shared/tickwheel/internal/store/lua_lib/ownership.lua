-- Each shard has at most one planner and one dispatcher, which own it for as long as they renew their hold.
local redis_keys = require("redis_keys")
local shard = require("shard")

local ownership = {}

-- The id of the service that owns this shard in a role, or false.
function ownership.owner(role)
  local owner = redis.call("HMGET", redis_keys.owner(role), "id", "until")
  return owner[1] and tonumber(owner[2]) > shard.now and owner[1]
end

return ownership
