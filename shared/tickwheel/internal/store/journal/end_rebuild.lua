#!lua flags=allow-oom
-- Let a rebuilt shard go on, from the journal's last position. Its first rewrite is due at once.
-- args: position, start, is_complete.
local journal = require("journal")
local shard = require("shard")

local args = shard.args

journal.forget()
journal.write(
  "position",
  args.position,
  "confirmed",
  args.position,
  "start",
  args.start,
  "is_complete",
  args.is_complete
)
-- The write counters start again, as after a restore.
redis.call("BITFIELD", shard.header, "SET", "u48", 8, shard.now)
return shard.reply(journal.set_state("on"))
