-- safetensors, and what we keep in its metadata: nested data, objects, and a checkpoint's description.
local checkpoint = require "train.checkpoint"
local json = require "sys.json"
local mutate = require "tests.fuzz.mutate"
local nn = require "nn"
local program = require "tests.support.program"
local safetensors = require "torch.safetensors"
local sys = require "sys"
local torch = require "torch"
local train_weights = require "train.weights"
local weights = require "tests.fuzz.weights"

local target = {
  tokens = mutate.words [[F16 BF16 F32 F64 U8 I8 I16 U16 I32 U32 I64 U64 BOOL F8_E4M3 dtype shape data_offsets null
    __metadata__ nnlua.value nnlua.about nnlua.crc32 \u0000 \ud800 i:0 i:1 i:2 i:3 i:-1 i:99 i:4294967296 f:nan f:0.5
    x:ff x:f b:true b:false t:tensor t:steps s: s:nnlua.objects s:class s:keys s:values s:traits s:owner s:layout
    s:opaque s:parameter s:frozen s:tensor s:modules s:weight s:gradWeight s:childNames s:parameters s:output s:kind
    s:version s:classes s:settings s:model s:checkpoint s:weights s:long s:nn.Linear s:nn.Sequential s:nn.Module
    s:nn.gModule s:torch.LongStorage s:torch.Storage s:torch.FloatTensor s:torch.Timer s:optim.SGD [ ] { } " , :]],
}

function target.seeds(path)
  local seeds = { sys.read(program.home .. "/tests/oracle/safetensors_types.safetensors") }
  local function add(save, ...)
    save(path, ...)
    seeds[#seeds + 1] = sys.read(path)
  end
  local first, second = nn.Linear(2, 2), nn.Linear(2, 2)
  second.weight = first.weight:t()
  add(torch.save, weights.state())
  add(torch.save, { 1, 0.5, "\xFF", true, { [7] = torch.ones(2), size = torch.ones(1, 2):size() } })
  add(torch.save, nn.Sequential():add(first):add("tied", second))
  add(torch.save, { model = nn.BatchNormalization(2) })
  for _, kind in ipairs { "checkpoint", "weights" } do
    local state = kind == "weights" and weights.state() or { model = weights.state(), step = 3, rng = "\0\xFF" }
    add(safetensors.write, state, checkpoint.describe(kind, "toy", { "cat", "dog" }, { lr = 0.1, size = { 4, 4 } }))
  end
  return seeds
end

function target.inside(file, pool)
  local header, after = string.unpack("<s8", file)
  local fields, data = assert(json.decode(header)), file:sub(after)
  local metadata, name = fields.__metadata__ or {}, mutate.pick { "nnlua.value", "nnlua.value", "nnlua.about", "" }
  local change = math.random(4) == 1 and mutate.bytes or mutate.json
  if metadata[name] then metadata[name] = change(metadata[name], pool) end
  header = metadata[name] and json.encode(fields) or change(header, pool)

  local field = '("nnlua%.crc32":")%x*'
  local crc = sys.crc32(header:gsub(field, "%100000000") .. data)
  return string.pack("<s8", (header:gsub(field, "%1" .. ("%08x"):format(crc)))) .. data
end

function target.read(path)
  weights.read(path)
  local file = train_weights.read(path)
  train_weights.hasClasses(file.about, {})
  if file.about.kind == "checkpoint" then checkpoint.load(path, "toy") end
end

return target
