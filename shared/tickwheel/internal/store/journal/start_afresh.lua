#!lua flags=allow-oom
-- Count on none of the journal's frames so far, since Kafka has lost some. A rewrite is then due.
local journal = require("journal")
local shard = require("shard")

-- The position rises, so that no writer confirms a frame with the old start.
local position = journal.read("position") + 1
journal.write("position", position, "confirmed", 0, "start", position, "is_complete", 0)
return shard.reply(true)
