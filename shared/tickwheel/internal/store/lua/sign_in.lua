#!lua flags=allow-oom
-- Keep, read or take a dashboard sign-in or a one-time link. Lives on shard 0.
-- It may write to a full Redis, because that is when an operator most needs to look.
-- args: digest; and to keep, holder and keep_ms; or take, to remove what is read.
-- Returns the holder, or false when there is none.
local key = key_of.sign_in(args.digest)
if args.holder then
  call("SET", key, args.holder, "PX", args.keep_ms)
  return reply(args.holder)
end
return reply(call(args.take and "GETDEL" or "GET", key))
