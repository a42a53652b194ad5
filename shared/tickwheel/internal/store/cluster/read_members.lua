#!lua flags=no-writes
-- List the living members of several groups. Unlike members.lua, it clears none away. It runs on shard 0.
-- args: groups.
-- Returns for each group a list of { id, info }.
local commands = require("commands")
local redis_keys = require("redis_keys")
local shard = require("shard")

local found = {}
for i, group in ipairs(shard.args.groups) do
  local ids, members = redis.call("ZRANGE", redis_keys.members(group), shard.now + 1, "+inf", "BYSCORE"), {}
  for place, info in ipairs(commands.read_many(redis_keys.member_info(group), ids)) do
    members[place] = { ids[place], info }
  end
  found[i] = members
end
return shard.reply(found)
