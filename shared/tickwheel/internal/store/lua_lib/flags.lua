-- The bits of a job's `flags`. jobs/state.py has the same values.
local flags = {
  HOLDS_KEY = 1,
  -- The job has a place in its key's line.
  IN_LINE = 2,
  -- It was cancelled while it was running.
  STOP = 4,
  HAS_LOG_OR_STEPS = 8,
  -- Its body counts as many jobs against the size of a batch.
  LARGE = 16,
  -- Its schedule's misfire rule applies if it is found late.
  MAY_MISFIRE = 32,
  -- It makes up for a time in the past, as a backfill does.
  CATCH_UP = 64,
  -- A schedule's timing made it, and not an operator.
  OCCURRENCE = 128,
  -- A misfire rule skipped it.
  MISSED = 256,
  -- It is past its timeout, on an HTTP worker that may still be running it.
  TIMED_OUT = 512,
  -- It has a place among the jobs that wait for its key's rate.
  IN_RATE_LINE = 1024,
  -- Its latest attempt ended to wait for something, and no other has started.
  SUSPENDED = 2048,
  -- It has a hash of waits, or other jobs depend on it.
  HAS_WAITS = 4096,
  HELD_BY_WORKFLOW = 8192,
  -- It has dependencies of its own that have yet to let it start.
  HAS_DEPENDENCIES = 16384,
  -- An attempt has logged a line or reported its progress.
  HAS_LINES = 32768,
}
flags.HELD = flags.HELD_BY_WORKFLOW + flags.HAS_DEPENDENCIES

local band = bit.band

-- `flag` may be a sum of several, and then any of them will do.
function flags.has(job, flag) return band(job.flags, flag) ~= 0 end

function flags.set(job, flag) job.flags = job.flags - band(job.flags, flag) + flag end

function flags.clear(job, flag) job.flags = job.flags - band(job.flags, flag) end

return flags
