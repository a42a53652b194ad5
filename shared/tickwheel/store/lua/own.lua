#!lua flags=allow-oom
-- Take, keep or give up this shard in a role.
-- args: role, id; lease_ms, or 0 to give it up, or absent only to look.
-- Returns { the owner or false, how many events await the relay }.
-- include: owner
local key, owner = key_of.owner(args.role), owner_of(args.role)
if args.lease_ms == 0 and owner == args.id then
  call("DEL", key)
  owner = false
elseif (args.lease_ms or 0) > 0 and (not owner or owner == args.id) then
  call("HSET", key, "id", args.id, "until", now + args.lease_ms)
  owner = args.id
end
return reply({ owner, tonumber(call("HGET", META, "outbox")) or 0 })
