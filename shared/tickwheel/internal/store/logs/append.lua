#!lua
-- Store lines and progress, for the attempts that still hold their leases. A chunk that was stored before is passed
-- over. The script lacks the flag allow-oom, so that logs take nothing from a full Redis.
-- args: most_bytes, for one attempt; and reports, each with id, lease, progress? and chunks, which are lists of
--       start, count, size, time and lines.
--       For an HTTP worker, which does not number its lines: goes_last; request?, tenant?, and those of
--       lua_lib/requests.lua.
-- Returns "stored"; "lost" if any attempt had lost its lease; or "no_room" if the tenant has none for the request.
local changes = require("changes")
local log_lines = require("log_lines")

return changes.commit(log_lines.append_reports())
