#!lua flags=allow-oom
-- Announce a service or worker, or withdraw it, and list those that are alive. Lives on shard 0.
-- args: group; id with info and keep_ms to announce, or id alone to withdraw; list, to get the members,
--       or find, to get one.
-- Returns a flat list of id and info.
local alive, infos = key_of.members(args.group), key_of.member_info(args.group)
if args.info then
  call("ZADD", alive, now + args.keep_ms, args.id)
  call("HSET", infos, args.id, args.info)
elseif args.id then
  call("ZADD", alive, "XX", 0, args.id)
end
local gone = oldest(alive, now, 1000)
call_with("ZREM", alive, gone)
call_with("HDEL", infos, gone)
local found = args.find and call("HGET", infos, args.find)
return reply(found and { args.find, found } or args.list and call("HGETALL", infos) or {})
