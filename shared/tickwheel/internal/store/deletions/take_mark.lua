#!lua flags=allow-oom
-- Take a mark that is later than every job of this shard, and earlier than every job to come.
-- args: id_tail.
-- Returns the mark.
local marks = require("marks")
local shard = require("shard")

return shard.reply(marks.take())
