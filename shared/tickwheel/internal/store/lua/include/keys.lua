-- The name of every Redis key of a shard, and what it holds. A lane is "<tenant>/<queue>".
-- Tabs join names, which cannot contain them.
local META = prefix .. "meta"           -- hash: the id counter, the outbox's size, the last lease check and voiding
local BODIES = prefix .. "bodies"       -- hash: job id -> the job as submitted (JSON, never decoded here)
local STATES = prefix .. "states"       -- hash: job id -> its packed state
local RESULTS = prefix .. "results"     -- hash: job id -> its result (JSON)
local TIMEOUTS = prefix .. "timeouts"   -- hash: job id -> the failure that awaits the end of its timed-out attempt
local LANES = prefix .. "lanes"         -- set: the lanes that have had a job
local DUE = prefix .. "due"             -- zset: lane, by when its next job leaves the wheel
local WHEELED = prefix .. "wheeled"     -- hash: lane -> how many jobs its wheel holds
local LEASING = prefix .. "leasing"     -- hash: lane that may have leases -> the length of its latest one
local GATES = prefix .. "gates"         -- hash: lane -> "paused" or "limited"
local EXPIRING = prefix .. "expiring"   -- zset: unstarted job, by expires_at
local DEADLINES = prefix .. "deadlines" -- zset: uncompleted job, by the end of its SLA
local UNSENT = prefix .. "unsent"       -- stream: batches of pending jobs that Kafka has not confirmed
local OUTBOX = prefix .. "outbox"       -- stream: batches of events that Kafka has not confirmed
local MARKS = prefix .. "marks"         -- hash: intake partition -> the last offset applied here
local SPECS = prefix .. "specs"         -- hash: schedule id -> the schedule as declared (JSON)
local PLANS = prefix .. "plans"         -- hash: schedule id -> its packed plan
local PLANNING = prefix .. "planning"   -- zset: schedule id, by when a planner must next look at it
local DAMAGED = prefix .. "damaged"     -- hash: schedule id -> why it cannot be read
local WAITER = prefix .. "waiter"       -- hash: schedule id -> its latest occurrence to wait for the key
local KEPT = prefix .. "kept"           -- hash: schedule id -> its one job that outlives retention

local tenants = {}
local function tenant_of(lane)
  tenants[lane] = tenants[lane] or string.match(lane, "^[^/]*")
  return tenants[lane]
end

local key_of = {
  -- zset: the jobs that leave the wheel within one second, by the millisecond; ids break ties in order of arrival
  bucket = function(lane, second) return prefix .. "wheel:" .. second .. ":" .. lane end,
  -- zset: the seconds whose buckets hold anything
  buckets = function(lane) return prefix .. "buckets:" .. lane end,
  -- zset: a lane's jobs that are waiting, pending, leased, completed, dead, cancelled or skipped;
  -- or its schedules that are active or paused
  index = function(name, lane) return prefix .. name .. ":" .. lane end,
  -- zset: jobs of one type that only a claim straight from Redis can take; and the set of a lane's shelves
  shelf = function(lane, shelf) return prefix .. "shelf:" .. lane .. "\t" .. shelf end,
  shelves = function(lane) return prefix .. "shelves:" .. lane end,
  -- list: what has happened to a job, beyond a first attempt that went well
  log = function(id) return prefix .. "log:" .. id end,
  -- hash: step name -> result
  steps = function(id) return prefix .. "steps:" .. id end,
  -- hash: key -> the jobs that hold it
  holders = function(tenant) return prefix .. "holders:" .. tenant end,
  -- zset: the jobs that want a key, by due time
  line = function(tenant, key) return prefix .. "line:" .. tenant .. "/" .. key end,
  -- string: the job that a producer's idempotency key made
  idempotency = function(digest) return prefix .. "idempotency:" .. digest end,
  -- string, short-lived: the reply to a request, for its repeats
  request = function(name) return prefix .. "request:" .. name end,
  -- string, short-lived: the jobs that a claim took straight from Redis, for its repeats
  grant = function(lease) return prefix .. "grant:" .. lease end,
  -- hash: the service that owns this shard in a role, and until when
  owner = function(role) return prefix .. "owner:" .. role end,
  -- hash: schedule name -> id, on the shard of the name
  names = function(tenant) return prefix .. "names:" .. tenant end,
  -- zset: the schedules of one owner
  owned = function(tenant, owner) return prefix .. "owned:" .. tenant .. "/" .. owner end,
  -- zset: a schedule's runs by nominal time: a job id, or a packed outcome where there is no job
  history = function(schedule) return prefix .. "history:" .. schedule end,
  -- set: jobs that were found late or outdated, and await the planner
  returned = function(schedule) return prefix .. "returned:" .. schedule end,
  -- string, for a day: this schedule id must not be written again
  tombstone = function(schedule) return prefix .. "tombstone:" .. schedule end,
  -- hash: counters made from events
  tally = function(name) return prefix .. "tally:" .. name end,

  -- On shard 0 only:
  -- hash: the format, tenants, API keys or queues
  table = function(name) return prefix .. "table:" .. name end,
  -- zset: services or workers, by when they count as gone; and a hash of what each says about itself
  members = function(group) return prefix .. "members:" .. group end,
  member_info = function(group) return prefix .. "member-info:" .. group end,
  -- hash: a token bucket
  tokens = function(name) return prefix .. "tokens:" .. name end,
  -- string, expiring: the API key behind a dashboard sign-in or a one-time link
  sign_in = function(digest) return prefix .. "sign-in:" .. digest end,
}
