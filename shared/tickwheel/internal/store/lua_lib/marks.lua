-- A mark is the start of a job id. Ids rise within a shard, so it tells the jobs that were there from later ones.
local job_ids = require("job_ids")

local marks = {}

local LENGTH = 18

-- The script must have the argument `id_tail`.
function marks.take() return string.sub(job_ids.new_stem(), 1, LENGTH) end

-- With no mark, every job counts as earlier.
function marks.is_earlier(id, mark) return not mark or string.sub(id, 1, LENGTH) < mark end

return marks
