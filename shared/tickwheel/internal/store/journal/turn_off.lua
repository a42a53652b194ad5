#!lua flags=allow-oom
-- Stop journalling this shard, and let it go on with what it has.
local journal = require("journal")
local shard = require("shard")

journal.forget()
return shard.reply(journal.set_state("off"))
