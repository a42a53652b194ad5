#!lua flags=allow-oom
-- Lease jobs straight from Redis: parked ones, and then those that have been pending since `due_by`.
-- args: limit; due_by; may_take_quarantined, which allows one such job; and those of lua_lib/claims.lua.
-- Returns { ids, states, bodies, how many more the rate limit held back }.
local bodies = require("bodies")
local changes = require("changes")
local claims = require("claims")
local commands = require("commands")
local jobs = require("jobs")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args, now = shard.args, shard.now
local granted, throttled, bytes = {}, 0, 0

local function claim_from(key, due_by, most)
  local limit = math.min(most, args.limit - #granted - throttled)
  for _, job in ipairs(jobs.load_many(commands.up_to(key, math.min(due_by, now), limit))) do
    if bytes >= bodies.MOST_BYTES then return end
    -- A claim earlier in this call may have ended the job.
    if job.status == statuses.PENDING or job.status == statuses.PARKED then
      local answer = claims.try(job)
      if answer == claims.THROTTLED then throttled = throttled + 1 end
      if answer == claims.GRANTED then
        granted[#granted + 1], bytes = job.id, bytes + bodies.size_of(job.id)
      end
    end
  end
end

local function claim_afresh()
  local has_tried_quarantined = false
  for _, set in ipairs(parking.sets_for(args.queue_id, args.types, args.may_take_quarantined)) do
    if not (set.is_quarantined and has_tried_quarantined) then
      claim_from(set.key, now, set.is_quarantined and 1 or args.limit)
      has_tried_quarantined = has_tried_quarantined or set.is_quarantined
    end
  end
  claim_from(redis_keys.index("pending", args.queue_id), args.due_by, args.limit)
  -- The caller cannot name these jobs if the reply is lost, so they are remembered for its repeat.
  if #granted > 0 then
    redis.call("SET", redis_keys.direct_claim(args.lease), cmsgpack.pack(granted), "PX", args.lease_ms)
  end
end

local function claim_again(ids)
  for _, job in ipairs(jobs.load_many(ids)) do
    if jobs.holds_lease(job, args.lease) then
      claims.grant_again(job)
      granted[#granted + 1] = job.id
    end
  end
end

local earlier = redis.call("GET", redis_keys.direct_claim(args.lease))
if earlier then
  claim_again(cmsgpack.unpack(earlier))
else
  claim_afresh()
end

local states = {}
for i, id in ipairs(granted) do
  states[i] = jobs.encode(jobs.load(id))
end
return changes.commit({ granted, states, commands.read_many(redis_keys.BODIES, granted), throttled })
