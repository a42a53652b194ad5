#!lua flags=no-writes
-- args: names; fields, to read only those.
-- Returns for each tally a flat list of field and count.
local found = {}
for i, name in ipairs(args.names) do
  if args.fields then
    found[i] = {}
    for j, count in ipairs(read_fields(key_of.tally(name), args.fields)) do
      if count then
        table.insert(found[i], args.fields[j])
        table.insert(found[i], count)
      end
    end
  else
    found[i] = call("HGETALL", key_of.tally(name))
  end
end
return reply(found)
