#!lua flags=allow-oom
-- As logs/append.lua, after a full Redis has refused that. Its chunks have no lines, and only say how many there were.
local changes = require("changes")
local log_lines = require("log_lines")

return changes.commit(log_lines.append_reports())
