-- The shelves of a lane that a claimer may take from, suspects first.
-- args: types, the set that it knows (absent: all); suspects, whether it may take one.
local function open_shelves(lane)
  local found = {}
  for _, shelf in ipairs(call("SMEMBERS", key_of.shelves(lane))) do
    local is_suspect = string.sub(shelf, 1, 1) == "!"
    if (args.suspects or not is_suspect) and (not args.types or args.types[string.sub(shelf, 2)]) then
      table.insert(found, is_suspect and 1 or #found + 1, { key = key_of.shelf(lane, shelf), suspect = is_suspect })
    end
  end
  return found
end
