# What Redis gives a Lua script beyond Lua 5.1, for the linter that selene.toml sets up.
base: lua51
globals:
  KEYS: {any: true}
  ARGV: {any: true}
  redis.call: {args: [{type: string}, {type: "...", required: false}]}
  cmsgpack.pack: {args: [{type: any}]}
  cmsgpack.unpack: {args: [{type: string}]}
  cjson.decode: {args: [{type: string}]}
  cjson.encode: {args: [{type: any}]}
  struct.pack: {args: [{type: string}, {type: "..."}]}
  struct.unpack: {args: [{type: string}, {type: string}, {type: number, required: false}]}
  bit.band: {args: [{type: number}, {type: number}]}
  bit.rshift: {args: [{type: number}, {type: number}]}
  redis.sha1hex: {args: [{type: string}]}
