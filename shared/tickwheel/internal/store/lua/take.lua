#!lua flags=allow-oom
-- Lease jobs straight from Redis: those on a shelf, and those pending since `due_by`.
-- args: limit, due_by, and those of claims.lua and shelves.lua.
-- Returns { ids, states, bodies, how many wait for rate tokens }. A repeat with the same lease gets the same jobs.
-- include: claims, shelves
local granted, throttled, weight = {}, 0, 0

local function take_from(key, due_by, limit)
  for _, job in ipairs(load_jobs(oldest(key, math.min(due_by, now), limit))) do
    if weight >= BATCH_WEIGHT then return end
    if job.status == PENDING or job.status == PARKED then
      local verdict = claim(job)
      if verdict == THROTTLED then throttled = throttled + 1 end
      if verdict == GRANTED then granted[#granted + 1], weight = job.id, weight + (has(job, LARGE) and LARGE_WEIGHT or 1) end
    end
  end
end

local earlier = call("GET", key_of.grant(lease))
if earlier then
  for _, job in ipairs(load_jobs(cmsgpack.unpack(earlier))) do
    if holds_lease(job, lease) then
      move(job, PROCESSING, lease_ends)
      granted[#granted + 1] = job.id
    end
  end
else
  local has_suspect = false
  for _, shelf in ipairs(open_shelves(args.lane)) do
    if not (shelf.suspect and has_suspect) then
      take_from(shelf.key, now, math.min(args.limit - #granted - throttled, shelf.suspect and 1 or args.limit))
      has_suspect = has_suspect or shelf.suspect
    end
  end
  take_from(key_of.index("pending", args.lane), args.due_by, args.limit - #granted - throttled)
  if #granted > 0 then call("SET", key_of.grant(lease), cmsgpack.pack(granted), "PX", args.lease_ms) end
end

local states = {}
for i, id in ipairs(granted) do states[i] = encode(loaded[id]) end
return commit_claim({ granted, states, read_fields(BODIES, granted), throttled })
