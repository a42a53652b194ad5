#!lua flags=no-writes
-- List the living members of several groups. Unlike members.lua, it clears none away. Lives on shard 0.
-- args: groups.
-- Returns for each group a list of { id, info }.
local groups = {}
for i, group in ipairs(args.groups) do
  local ids, members = call("ZRANGE", key_of.members(group), now + 1, "+inf", "BYSCORE"), {}
  for n, info in ipairs(read_fields(key_of.member_info(group), ids)) do members[n] = { ids[n], info } end
  groups[i] = members
end
return reply(groups)
