-- An intake record applies once: its partition's mark advances with the write. `mark` is { partition, offset }.
local function is_replay(mark)
  return mark and (tonumber(call("HGET", MARKS, mark[1])) or -1) >= mark[2]
end

local function advance_mark(mark)
  if mark and not is_replay(mark) then call("HSET", MARKS, mark[1], mark[2]) end
end
