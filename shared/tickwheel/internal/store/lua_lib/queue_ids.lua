-- A queue id is "<tenant>/<queue>".
local queue_ids = {}

local tenants = {}

function queue_ids.tenant_of(queue_id)
  tenants[queue_id] = tenants[queue_id] or string.match(queue_id, "^[^/]*")
  return tenants[queue_id]
end

return queue_ids
