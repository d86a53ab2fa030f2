-- Reads a folder's event files as TensorBoard does, which report/run_spec.lua holds it to.
local protobuf = require "sys.protobuf"
local sys = require "sys"

-- The last value of each field.
local function fields(span)
  local found = {}
  for number, value in span:fields() do found[number] = value end
  return found
end

local function add(read, step, value)
  local tag = value[1]:read()
  local kind, entry
  if value[2] then
    kind, entry = "scalars", { step, (string.unpack("<f", value[2]:read())) }
  elseif value[4] then
    kind, entry = "images", { step, fields(value[4])[2], fields(value[4])[1] }
  else
    kind, entry = "texts", { step, fields(value[8])[8]:read() }
  end
  read[kind][tag] = read[kind][tag] or {}
  table.insert(read[kind][tag], entry)
end

local function forget(read, first_step)
  for _, tags in pairs(read) do
    for _, entries in pairs(tags) do
      while entries[1] and entries[#entries][1] >= first_step do table.remove(entries) end
    end
  end
end

-- Returns `scalars`, `images` and `texts`, each from a tag to a list of {step, value} or {step, width, height}.
return function(folder)
  local read = { scalars = {}, images = {}, texts = {} }
  for _, name in ipairs(sys.list(folder)) do
    local bytes, at = name:find("tfevents") and sys.read(folder .. "/" .. name) or "", 1
    while at <= #bytes do
      local length = string.unpack("<I8", bytes, at)
      local event = fields(protobuf.span(bytes:sub(at + 12, at + 11 + length)))
      if event[7] then forget(read, event[2]) end
      for _, value in (event[5] or protobuf.span ""):fields() do add(read, event[2], fields(value)) end
      at = at + 16 + length
    end
  end
  return read
end
