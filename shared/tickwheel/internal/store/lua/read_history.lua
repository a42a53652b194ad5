#!lua flags=no-writes
-- Read a schedule's runs, newest first.
-- args: id, skip, count; up_to, the latest nominal time (absent: now).
-- Returns a flat list of row and nominal time; see history.lua.
local key = key_of.history(args.id)
return reply(call("ZRANGE", key, args.up_to or now, "-inf", "BYSCORE", "REV", "LIMIT", args.skip, args.count, "WITHSCORES"))
