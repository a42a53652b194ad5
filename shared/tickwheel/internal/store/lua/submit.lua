#!lua
-- Store new jobs and put them in the wheel. Without allow-oom, so that a full Redis refuses it whole.
-- args: runs, each { jobs, request?, digest?, partition?, offsets? }; id_tail, outbox_limit, keep_key_ms, keep_request_ms.
--       `jobs` is flat: lane, type, scheduled_at (0 for now), rules, body.
-- Returns for each run { id stem, exceptions }, or "conflict" or "backlog". The exceptions are flat: the place of a job
-- that was not created, then the id of the job that it repeats, "conflict" or "replay".
-- include: creation, marks
local STRIDE = 5

-- The job that a producer's idempotency key has already made, if that still counts.
local function first_job(marker)
  local packed = call("GET", key_of.idempotency(marker))
  local first = packed and cmsgpack.unpack(packed)
  if not first or first.keep_until > now then return first end
  local job = load_job(first.id)
  return job and not ENDED[job.status] and first
end

local function submit(run)
  local stem, exceptions, jobs, last = new_id_stem(), {}, run.jobs, nil
  local applied = run.partition and tonumber(call("HGET", MARKS, run.partition)) or -1
  for place = 0, #jobs / STRIDE - 1 do
    local lane, kind, at, rules, body = unpack(jobs, place * STRIDE + 1, place * STRIDE + STRIDE)
    local marker = rules ~= "" and rules_of({ rules = rules }).marker or ""
    local first = marker ~= "" and first_job(marker)
    local exception = run.partition and run.offsets[place + 1] <= applied and "replay"
      or first and (first.lane == lane and first.type == kind and first.id or "conflict")
    if exception then
      exceptions[#exceptions + 1] = place
      exceptions[#exceptions + 1] = exception
    else
      local id = string.format("%s%04x", stem, place)
      last = create_job_after(last, id, lane, kind, rules, body, at > 0 and at or now, at > now and at or now)
      -- The marker gets its expiry when the job ends.
      if marker ~= "" then
        local made = { id = id, lane = lane, type = kind, keep_until = now + args.keep_key_ms }
        call("SET", key_of.idempotency(marker), cmsgpack.pack(made))
      end
    end
  end
  if run.partition then advance_mark({ run.partition, run.offsets[#run.offsets] }) end
  return { stem, exceptions }
end

local is_backlogged = (tonumber(call("HGET", META, "outbox")) or 0) >= args.outbox_limit
local replies = {}
for i, run in ipairs(args.runs) do
  local earlier = run.request and call("GET", key_of.request(run.request))
  if earlier then
    earlier = cmsgpack.unpack(earlier)
    replies[i] = earlier[1] == run.digest and { earlier[2][1], earlier[2][2], true } or "conflict"
  elseif is_backlogged then
    replies[i] = "backlog"
  else
    replies[i] = submit(run)
    if run.request then
      call("SET", key_of.request(run.request), cmsgpack.pack({ run.digest, replies[i] }), "PX", args.keep_request_ms)
    end
  end
end
return commit_new_jobs(replies)
