#!lua flags=allow-oom
-- Delete dead letters that Kafka has confirmed, and link their chains to their records. One stays if it or its chain
-- has changed since it was read, and its record is then on no chain.
-- args: letters, each with id, state, chain, old_link and new_link; and those of lua_lib/moved.lua.
-- Returns how many it deleted.
local changes = require("changes")
local deletion = require("deletion")
local jobs = require("jobs")
local moved = require("moved")
local shard = require("shard")

if moved.is_held_back() then return shard.reply(0) end
local count = 0
for _, letter in ipairs(shard.args.letters) do
  local job = jobs.load(letter.id)
  if job and jobs.encode(job) == letter.state and moved.link(letter.chain) == letter.old_link then
    moved.relink(letter.chain, letter.new_link, job, 1)
    deletion.delete(job)
    count = count + 1
  end
end
return changes.commit(count)
