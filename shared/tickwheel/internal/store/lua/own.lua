#!lua flags=allow-oom
-- Take, keep or give up this shard in a role.
-- args: role, id; lease_ms, or 0 to give it up, or absent only to look.
-- Returns { the owner or false, how many events await the relay, whether the role has work here within the lease }.
-- include: owner
local key, owner = key_of.owner(args.role), owner_of(args.role)
if args.lease_ms == 0 and owner == args.id then
  call("DEL", key)
  owner = false
elseif (args.lease_ms or 0) > 0 and (not owner or owner == args.id) then
  call("HSET", key, "id", args.id, "until", now + args.lease_ms)
  owner = args.id
end

local is_planner = args.role == "planner"
local has_work = #oldest(is_planner and PLANNING or DUE, now + (args.lease_ms or 0), 1) > 0
  or not is_planner and call("XLEN", UNSENT) > 0
return reply({ owner, tonumber(call("HGET", META, "outbox")) or 0, has_work })
