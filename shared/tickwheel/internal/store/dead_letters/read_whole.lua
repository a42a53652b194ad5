#!lua flags=no-writes
-- Read dead letters that are to move to Kafka. It takes one of each chain, since the next needs the first one's place.
-- args: ids and their chains, side by side.
-- Returns a list of { the job as lua_lib/exports.lua reads it, its chain's link }, which may stop short.
local exports = require("exports")
local jobs = require("jobs")
local moved = require("moved")
local shard = require("shard")
local statuses = require("statuses")

local args = shard.args

if moved.is_held_back() then return shard.reply({}) end
local found, is_taken = {}, {}
for i, job in ipairs(jobs.load_many(args.ids)) do
  if exports.has_read_enough() then break end
  local chain = args.chains[i]
  if job and job.status == statuses.DEAD and not is_taken[chain] then
    found[#found + 1], is_taken[chain] = { exports.read_job(job), moved.link(chain) }, true
  end
end
return shard.reply(found)
