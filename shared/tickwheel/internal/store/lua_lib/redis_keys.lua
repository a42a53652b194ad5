-- The name of every Redis key. ../README.md says what each one holds.
-- A queue id is "<tenant>/<queue>". Tabs join names, which cannot contain them.
-- The stored names are part of the format, so some are older than the words that the code uses for them.
local shard = require("shard")

local prefix = shard.prefix
-- Format 2 has moved these keys, and left a fence under each old name. See ../format/switch.lua.
local moved = shard.format == 1 and prefix or prefix .. "v2:"
local MOVED_TABLES = { tenants = true, ["api-keys"] = true, queues = true }

-- A tenant's own key has moved only if the tenant was there at the switch.
local function wherever(key)
  if shard.format == 1 or redis.call("TYPE", key).ok ~= "string" then return key end
  return moved .. string.sub(key, #prefix + 1)
end

return {
  META = moved .. "meta",

  -- These hold jobs.
  BODIES = prefix .. "bodies",
  STATES = moved .. "states",
  RESULTS = prefix .. "results",
  TIMEOUTS = prefix .. "timeouts",
  LOG_HEADS = prefix .. "log-heads",
  log_lines = function(job_id) return prefix .. "lines:" .. job_id end,
  log = function(job_id) return prefix .. "log:" .. job_id end,
  steps = function(job_id) return prefix .. "steps:" .. job_id end,
  waits = function(job_id) return prefix .. "waits:" .. job_id end,
  watchers = function(job_id) return prefix .. "watchers:" .. job_id end,

  -- These hold workflows, and the messages between shards.
  KEPT_MEMBERS = prefix .. "kept-members",
  READY_STARTERS = prefix .. "starters",
  MESSAGE_TARGETS = prefix .. "message-targets",
  MESSAGES_HEARD = prefix .. "messages-heard",
  messages = function(target) return prefix .. "messages:" .. target end,
  workflow = function(id) return prefix .. "workflow:" .. id end,
  workflow_list = function(tenant, status) return prefix .. "workflows:" .. tenant .. "/" .. status end,
  ended_workflows = function(retention) return prefix .. "ended-workflows:" .. retention end,

  -- These find jobs by queue, status and time.
  QUEUE_IDS = prefix .. "lanes",
  QUEUE_MODES = moved .. "gates",
  NEXT_DUE = prefix .. "due",
  WHEEL_SIZES = prefix .. "wheeled",
  LEASE_LENGTHS = moved .. "leasing",
  EXPIRING = prefix .. "expiring",
  DEADLINES = prefix .. "deadlines",
  bucket = function(queue_id, second) return prefix .. "wheel:" .. second .. ":" .. queue_id end,
  buckets = function(queue_id) return prefix .. "buckets:" .. queue_id end,
  index = function(name, queue_id) return prefix .. name .. ":" .. queue_id end,
  ranked = function(queue_id) return prefix .. "ranked:" .. queue_id end,
  parked = function(queue_id, kind) return prefix .. "shelf:" .. queue_id .. "\t" .. kind end,
  parked_kinds = function(queue_id) return prefix .. "shelves:" .. queue_id end,

  -- These find jobs by tag, key and schedule.
  UNINDEXED = prefix .. "unindexed",
  search_index = function(tenant) return prefix .. "search:" .. tenant end,

  -- These stand for the dead letters that have moved to Kafka.
  MOVED_LINKS = prefix .. "moved-links",
  MOVES_HELD = prefix .. "moves-held",
  moved_counts = function(queue_id) return prefix .. "moved-counts:" .. queue_id end,

  -- These say who has a job's `key`, and who is next.
  holders = function(tenant) return prefix .. "holders:" .. tenant end,
  line = function(tenant, key) return prefix .. "line:" .. tenant .. "/" .. key end,
  rate_line = function(tenant, key) return prefix .. "rate-line:" .. tenant .. "/" .. key end,
  next_start = function(tenant, key) return prefix .. "next-start:" .. tenant .. "/" .. key end,
  debounced = function(tenant) return prefix .. "debounced:" .. tenant end,

  -- These make a repeated call harmless.
  INTAKE_OFFSETS = moved .. "marks",
  idempotency_record = function(digest) return prefix .. "idempotency:" .. digest end,
  request = function(name) return prefix .. "request:" .. name end,
  request_bytes = function(tenant) return prefix .. "request-bytes:" .. tenant end,
  direct_claim = function(lease) return prefix .. "grant:" .. lease end,

  -- These await Kafka, or are counted from what it has confirmed.
  UNSENT = prefix .. "unsent",
  OUTBOX = moved .. "outbox",
  counters = function(name) return prefix .. "tally:" .. name end,

  -- These are for the journal. journal_gate.lua names the first too.
  JOURNAL = prefix .. "journal",
  UNJOURNALLED = prefix .. "unjournalled",
  UNJOURNALLED_STARTS = prefix .. "unjournalled-starts",
  UNJOURNALLED_WORKFLOWS = prefix .. "unjournalled-workflows",

  -- These say who wants to hear of changes, and hold what they have yet to be told.
  STREAM_TENANTS = prefix .. "stream-tenants",
  WEBHOOK_TENANTS = prefix .. "webhook-tenants",
  AWAITED = prefix .. "awaited",
  feed = function(name) return prefix .. "feed:" .. name end,

  -- These hold schedules.
  SPECS = moved .. "specs",
  PLANS = moved .. "plans",
  PLANNING = prefix .. "planning",
  DAMAGED = prefix .. "damaged",
  WAITING_RUNS = prefix .. "waiter",
  KEPT_RUNS = prefix .. "kept",
  schedule_names = function(tenant) return wherever(prefix .. "names:" .. tenant) end,
  owned = function(tenant, owner) return prefix .. "owned:" .. tenant .. "/" .. owner end,
  history = function(schedule_id) return prefix .. "history:" .. schedule_id end,
  returned = function(schedule_id) return prefix .. "returned:" .. schedule_id end,
  tombstone = function(schedule_id) return prefix .. "tombstone:" .. schedule_id end,

  -- These describe the cluster. All but the first are on shard 0 only.
  owner = function(role) return moved .. "owner:" .. role end,
  table = function(name) return (MOVED_TABLES[name] and moved or prefix) .. "table:" .. name end,
  members = function(group) return wherever(prefix .. "members:" .. group) end,
  member_info = function(group) return prefix .. "member-info:" .. group end,
  lost_members = function(group) return prefix .. "lost-members:" .. group end,
  tokens = function(name) return prefix .. "tokens:" .. name end,
  sign_in = function(digest) return prefix .. "sign-in:" .. digest end,
}
