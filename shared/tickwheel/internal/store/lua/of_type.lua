#!lua flags=no-writes
-- args: ids, type.
-- Returns those of the ids whose jobs have that type.
-- include: state
local found, ids, name = {}, args.ids, "\0" .. args.type .. "\0"
for i, packed in ipairs(read_fields(STATES, ids)) do
  -- Searching is far cheaper than decoding, which then rules out a match in another field.
  if packed and string.find(packed, name, 1, true) and decode(ids[i], packed).type == args.type then
    found[#found + 1] = ids[i]
  end
end
return reply(found)
