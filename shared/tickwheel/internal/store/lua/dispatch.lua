#!lua flags=allow-oom
-- Move due jobs out of the wheel, and hand the shard's owner the batches that it has yet to send to Kafka.
-- A batch stays until it is confirmed, so the next owner sends again whatever this one did not see through.
-- args: owner; confirmed, ids of batches; after, the last batch already in hand (absent: send nothing); limit.
-- Returns false to a dispatcher that no longer owns the shard. Else { batch ids, job ids, states, bodies, when to call
-- again (false if the wheel is empty), whether due jobs are left }. A job may no longer be pending, or exist.
-- include: overlap, keyed_batch, owner
local MOST_LANES, MOST_BATCHES = 20, 200

if owner_of("dispatcher") ~= args.owner then return reply(false) end
call_with("XDEL", UNSENT, args.confirmed)

local due = {}

local function take_from_wheel(lane, limit)
  for _, second in ipairs(oldest(key_of.buckets(lane), math.floor(now / 1000), limit)) do
    local ids, n = oldest(key_of.bucket(lane, second), now, limit), #due
    for i = 1, #ids do due[n + i] = ids[i] end
    limit = limit - #ids
    if limit == 0 then return end
  end
end

-- Lanes share the batch, so that one tenant's herd holds back no other.
local lanes = oldest(DUE, now, MOST_LANES)
for _, lane in ipairs(lanes) do take_from_wheel(lane, math.ceil(args.limit / #lanes)) end
local jobs = load_with_keys(due, function(job, place) return has_clear_way(job, due[place]) end)
for i = 1, #jobs do
  -- An earlier job of this batch may have replaced it.
  if jobs[i].status == SCHEDULED then fall_due(jobs[i]) end
end
write_back()

local batches, ids, weight, more = {}, {}, 0, false
if args.after then
  local entries = call("XRANGE", UNSENT, "(" .. args.after, "+", "COUNT", MOST_BATCHES)
  for _, entry in ipairs(entries) do
    if weight >= BATCH_WEIGHT then break end
    batches[#batches + 1], weight = entry[1], weight + entry[2][4]
    local batch, n = cmsgpack.unpack(entry[2][2]), #ids
    for i = 1, #batch do ids[n + i] = batch[i] end
  end
  more = #batches < #entries or #entries == MOST_BATCHES
end
local next_due = select(2, head(DUE)) or false
local is_behind = next_due and next_due <= now
return reply({ batches, ids, read_fields(STATES, ids), read_fields(BODIES, ids), more and now or next_due, is_behind })
