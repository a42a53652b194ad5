#!lua flags=allow-oom
-- Lease jobs straight from Redis: parked ones, and then the oldest of the highest priority that has any due.
-- args: limit; lowest_priority; due_by, for jobs of priority 0; may_take_quarantined, which allows one such job;
--       name, by which a repeat of this claim is known; and those of lua_lib/claims.lua.
-- Returns { ids, states, bodies, how many more the rate limit held back, the queue's heads afterwards }.
local bodies = require("bodies")
local changes = require("changes")
local claims = require("claims")
local commands = require("commands")
local flags = require("flags")
local heads = require("heads")
local job_groups = require("job_groups")
local jobs = require("jobs")
local parking = require("parking")
local redis_keys = require("redis_keys")
local shard = require("shard")
local statuses = require("statuses")

local args, now = shard.args, shard.now
local granted, their_bodies, throttled, bytes = {}, {}, 0, 0
changes.are_towards_a_start = true

local function room() return bytes < bodies.MOST_BYTES and args.limit - #granted - throttled or 0 end

local function read_new_bodies()
  for _, body in ipairs(commands.read_many(redis_keys.BODIES, { unpack(granted, #their_bodies + 1) })) do
    their_bodies[#their_bodies + 1], bytes = body, bytes + #body
  end
end

-- A parked job must be taken out of its set by its own id.
local function may_group(job) return job.status ~= statuses.PARKED and claims.is_unhindered(job) end

local function claim_some(ids)
  for _, job in ipairs((job_groups.load(ids, may_group))) do
    if bytes >= bodies.MOST_BYTES then return end
    -- A claim earlier in this call may have ended the job.
    if statuses.is_claimable(job.status) then
      local answer = claims.try(job)
      if answer == claims.THROTTLED then throttled = throttled + 1 end
      if answer == claims.GRANTED then
        job_groups.append_ids(granted, job)
        if flags.has(job, flags.LARGE) then read_new_bodies() end
      end
    end
  end
end

local function claim(ids)
  for first = 1, #ids, bodies.SMALL_AT_ONCE do
    claim_some({ unpack(ids, first, math.min(first + bodies.SMALL_AT_ONCE - 1, #ids)) })
    read_new_bodies()
  end
end

local function claim_afresh()
  local has_tried_quarantined = false
  for _, set in ipairs(parking.sets_for(args.queue_id, args.types, args.may_take_quarantined)) do
    if not (set.is_quarantined and has_tried_quarantined) then
      claim(commands.up_to(set.key, "+inf", math.min(room(), set.is_quarantined and 1 or args.limit)))
      has_tried_quarantined = has_tried_quarantined or set.is_quarantined
    end
  end
  for _, head in ipairs(heads.read(args.queue_id)) do
    local priority, due = unpack(head)
    if priority < args.lowest_priority then break end
    if due <= now then
      claim(heads.ids(args.queue_id, priority, priority == 0 and math.min(args.due_by, now) or now, room()))
      break
    end
  end
  -- The caller cannot name these jobs if the reply is lost, so they are remembered for its repeat.
  if #granted > 0 then
    redis.call("SET", redis_keys.direct_claim(args.name), cmsgpack.pack(granted), "PX", args.lease_ms)
  end
end

local function claim_again(ids)
  for _, job in ipairs(jobs.load_many(ids)) do
    if jobs.holds_lease(job, args.lease) then
      claims.grant_again(job)
      granted[#granted + 1] = job.id
    end
  end
  read_new_bodies()
end

local earlier = redis.call("GET", redis_keys.direct_claim(args.name))
if earlier then
  claim_again(cmsgpack.unpack(earlier))
else
  claim_afresh()
end
changes.write_and_wake()

local states, encoded = {}, {}
for i, id in ipairs(granted) do
  local job = jobs.load(id)
  encoded[job] = encoded[job] or jobs.encode(job)
  states[i] = encoded[job]
end
local next_heads = claims.is_paused() and {} or heads.read(args.queue_id)
return shard.reply({ granted, states, their_bodies, throttled, next_heads })
