#!lua flags=allow-oom
-- Take a shard that is behind for a rebuild. Any earlier rebuild that is still running can then write no more.
-- args: token.
-- Returns whether it did.
local journal = require("journal")
local shard = require("shard")

local is_behind = journal.state() == "behind"
if is_behind then journal.write("rebuilder", shard.args.token) end
return shard.reply(is_behind)
