#!lua flags=allow-oom
-- Tell a tenant's listeners of an event that concerns no job.
-- args: tenant, name, data.
local listeners = require("listeners")
local shard = require("shard")

listeners.add(shard.args.tenant, shard.args.name, shard.args.data)
listeners.write()
return shard.reply(true)
