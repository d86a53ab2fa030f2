-- MAT-files: our checks of them, and what matio is then given.
local matfile = require "matfile"
local mutate = require "tests.fuzz.mutate"
local program = require "tests.support.program"
local sys = require "sys"
local torch = require "torch"
local truth = require "edges.truth"

local HEADER_BYTES, MATRIX, COMPRESSED = 128, 14, 15

local target = { tokens = mutate.words "groundTruth Boundaries result IM MI" }
for kind = 1, 18 do table.insert(target.tokens, string.pack("<I4", kind)) end

function target.seeds(path)
  local recorded, seeds = torch.load(program.home .. "/tests/oracle/matfile.safetensors"), {}
  for i, name in ipairs(torch.keys(recorded)) do seeds[i] = string.char(table.unpack(recorded[name]:totable())) end
  local annotator = { Boundaries = torch.ones(2, 1):int(), more = { torch.ones(0, 2) } }
  for _, variable in ipairs { { "result", torch.ones(2, 3) }, { "groundTruth", { annotator } } } do
    matfile.save(path, table.unpack(variable))
    seeds[#seeds + 1] = sys.read(path)
  end
  return seeds
end

-- The elements in some bytes, as a list of {type, content}. A matrix's content is such a list.
local function elements_of(text, at)
  local elements = {}
  while at <= #text do
    local kind, length = string.unpack("<I4I4", text, at)
    local is_short = kind >> 16 > 0
    local content = is_short and text:sub(at + 4, at + 3 + (kind >> 16)) or text:sub(at + 8, at + 7 + length)
    at = at + 8 + (is_short and 0 or kind == COMPRESSED and length or length + -length % 8)
    if kind == COMPRESSED then
      elements[#elements + 1] = elements_of(assert(require("matfile.matio").inflate(content, 1 << 20)), 1)[1]
    else
      elements[#elements + 1] = { kind & 0xFFFF, kind == MATRIX and elements_of(content, 1) or content }
    end
  end
  return elements
end

local function bytes_of(elements)
  local pieces = {}
  for i, element in ipairs(elements) do
    local content = type(element[2]) == "table" and bytes_of(element[2]) or element[2]
    if math.type(content) then content = string.pack("<I4", content & 0xFFFFFFFF) end
    local piece = string.pack(#content >= 1 and #content <= 4 and "<I2s2" or "<I4s4", element[1], content)
    pieces[i] = piece .. ("\0"):rep(-#piece % 8)
  end
  return table.concat(pieces)
end

function target.inside(file, pool)
  return file:sub(1, HEADER_BYTES) .. bytes_of(mutate.tree(elements_of(file, HEADER_BYTES + 1), pool))
end

function target.read(path)
  for _, name in ipairs { "result", "int16", "text", "complex" } do
    if matfile.has(path, name) then matfile.matrix(matfile.variable(path, name)) end
  end
  truth.load(path)
end

return target
