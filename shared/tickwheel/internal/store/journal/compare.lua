#!lua flags=allow-oom
-- Compare this shard with its journal. One that lacks what the journal has is marked as behind, and stays so until it
-- has been rebuilt. A replica must refuse this script, since it may itself be behind.
-- args: last, the journal's last position, or 0 if it has none; turn_on.
-- Returns the state: "on", "off" or "behind".
local journal = require("journal")
local shard = require("shard")

local args, state = shard.args, journal.state()

if state == "behind" then return shard.reply(state) end
if state == "on" then
  return shard.reply(journal.read("position") < args.last and journal.set_state("behind") or state)
end
-- A restore is meant to go back in time, so the journal starts again from what it wrote.
local restored_at = redis.call("BITFIELD_RO", shard.header, "GET", "u48", 8)[1]
if args.last > restored_at then return shard.reply(journal.set_state("behind")) end
-- A service of format 1 would note no change.
if not args.turn_on or shard.format < 2 then return shard.reply(state) end
journal.forget()
journal.write("position", args.last + 1, "start", args.last + 1)
return shard.reply(journal.set_state("on"))
