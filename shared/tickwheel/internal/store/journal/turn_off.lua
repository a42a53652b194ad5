#!lua flags=allow-oom
-- Stop journalling this shard, and let it go on with what it has.
local journal = require("journal")
local shard = require("shard")
local unjournalled_workflows = require("unjournalled_workflows")

unjournalled_workflows.release()
journal.forget()
return shard.reply(journal.set_state("off"))
