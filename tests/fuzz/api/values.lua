-- Arguments: plausible ones, absurd ones, and the results of earlier calls.
local nested = require "nn.nested"
local torch = require "torch"

local values = {
  tensors = {}, -- results come back as arguments, so views, parameters and stale handles do too
  objects = {},
}

local function pick(list) return list[math.random(#list)] end
values.pick = pick

local SMALL = { 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 7, 17, 0, 0, -1, -1, -2, 0.5, 0.1 }
local EXTREME = { (1 << 31) - 1, 1 << 31, (1 << 32) + 2, -(1 << 31), 1 << 46, 1 << 62, math.maxinteger, math.mininteger,
  1e300, -1e300, 1e-320, math.huge, -math.huge, 0 / 0 }
-- Any may be taken for a path, so none is empty or has a slash.
local WORDS = { "long", "double", "float", "byte", "bf16", "fp16", "png", "jpeg", "bicubic", "nearest", "sum", "max",
  "F32", "BF16", "I64", "weight", "bias", "a.png", "a.jpg", "a.bin", "folder", "w", "rb", "2", "%", "a\0b", "\0",
  "\255", "[1, {\"a\": 2}]", "nn.Fuzzed" }
local KEYS = { "kernel", "stride", "pad", "dilation", "groups", "bias", "ceil", "margin", "lr", "eps", "momentum",
  "scale", "weights", "kW", "kH", "dW", "dH", "padW", "padH", "dilationH", "adjW", "weight", "gradWeight",
  "running_mean", "running_var", "num_batches_tracked", "centers", "output", "gradInput", "batchSize", "size" }
values.KEYS = KEYS
local TYPES = { "float", "float", "float", "float", "double", "long", "long", "int", "byte", "byte", "half",
  "bfloat16" }
local SIZES = { {}, { 0 }, { 1 }, { 2 }, { 2 }, { 0, 2 }, { 2, 0 }, { 2, 2 }, { 2, 2 }, { 2, 3 }, { 2, 2, 2 },
  { 3, 5, 18 }, { 2, 2, 3, 3 }, { 2, 2, 3, 3 }, { 1, 2, 1, 1 }, { 0, 2, 3, 3 }, { 2, 2, 0, 3 },
  { 1, 1, 1, 2, 1, 1, 1, 2 } }

local function strides_of(x, most)
  local strides = {}
  for d = 1, x:dim() do strides[d] = math.random(0, most) end
  return strides
end

-- Each gives a tensor of the same size.
local DISTORTIONS = {
  function(x) return x:to(pick(TYPES)) end,
  function(x) return x:transpose(1, -1):clone():transpose(1, -1) end,
  function(x) return torch.cat({ x, x }, -1):narrow(-1, 2, x:size(-1)) end,
  function(x) return x:narrow(-1, 1, 1):expand(x:size()) end,
  function(x) return torch.empty(x:dtype(), 200):random(0, 2):storage():view(2, x:size(), strides_of(x, 3)) end,
  function(x) return x:clone():fill(pick(EXTREME)) end,
  function(x) return x:clone():random(-3, 300) end,
  function(x)
    x = x:clone()
    x:view(-1)[math.random(x:nElement())] = pick(EXTREME)
    return x
  end,
}

function values.distorted(x)
  local ok, result = pcall(pick(DISTORTIONS), x)
  return ok and result or x
end

function values.newTensor()
  local x = torch.empty(pick(TYPES), pick(SIZES)):random(math.random(0, 1), 2)
  return math.random(4) == 1 and values.distorted(x) or x
end

function values.number() return pick(math.random(4) == 1 and EXTREME or SMALL) end

-- Set by the caller: does something to the arguments of the running call, or makes another.
values.mischief = nil

local function callback()
  values.mischief()
  if math.random(8) == 1 then error(pick { "from a callback", {} }) end
  if math.random(8) == 1 then coroutine.yield() end
  return values.any(), values.any()
end

-- A table that runs code whenever it is read.
function values.trap(contents)
  return setmetatable({}, {
    __index = function(_, key)
      values.mischief()
      return contents[key]
    end,
    __len = function() return math.random(8) == 1 and values.number() or #contents end,
  })
end

local function several(make, count)
  local list = {}
  for i = 1, count or math.random(0, 4) do list[i] = make() end
  return list
end

local function tensor() return pick(values.tensors) end
local function word() return pick(WORDS) end

local KINDS = {
  function() return several(tensor, math.random(2)) end,
  function() return several(values.number) end,
  function() return several(function() return several(values.number, 2) end, 2) end,
  function() return { [pick(KEYS)] = values.number(), [pick(KEYS)] = values.any() } end,
  function() return pick(values.objects) end,
  function() return pick(values.objects) end,
  word,
  word,
  function() return math.random(2) == 1 end,
  function() return nil end,
  function() return callback end,
  function() return values.trap(several(values.number)) end,
}
for _ = 1, 10 do table.move({ tensor, values.number }, 1, 2, #KINDS + 1, KINDS) end

function values.any() return pick(KINDS)() end

local function one_to_three() return math.random(3) end

local OF_TYPE = {
  ["torch.Tensor"] = tensor, ["torch.Operand"] = tensor, integer = one_to_three, number = values.number, string = word,
  boolean = function() return math.random(2) == 1 end, table = function() return {} end, ["nil"] = function() end,
  ["function"] = function() return callback end, fun = function() return callback end,
}

-- A value of a type as an annotation writes it, with `objects` to make those of classes.
function values.ofType(type, objects)
  if type:find "%?$" and math.random(2) == 1 then return nil end
  local alternatives = {}
  for name in type:gsub("%b{}", "table"):gsub("%b<>", ""):gsub("fun%b().*", "fun"):gmatch "[^|?() ]+" do
    alternatives[#alternatives + 1] = name
  end
  local name, brackets = pick(alternatives):match "^(.-)([][]*)$"
  local make = OF_TYPE[name] or objects[name] or values.any
  if brackets ~= "" then return several(make, 2) end
  return name:match '^"(.*)"$' or make()
end

-- Something that might do in its place, or else anything.
function values.like(value)
  if math.random(5) == 1 then return values.any() end
  if type(value) == "number" then return pick { values.number(), value + 1, value - 1 } end
  if torch.isTensor(value) then return math.random(4) == 1 and tensor() or values.distorted(value) end
  if type(value) == "string" then return pick(WORDS) end
  if type(value) ~= "table" or getmetatable(value) then return values.any() end
  if math.random(4) == 1 then return values.trap(value) end
  local copy, keys = {}, nested.keys(value)
  for _, key in ipairs(keys) do copy[key] = value[key] end
  local key = #keys > 0 and pick(keys) or 1
  copy[key] = values.like(copy[key])
  return copy
end

-- Sizes between small and impossible would only be slow.
local function is_small(x)
  local count = 1
  for _, size in ipairs(x:size()) do count = count * math.max(size, 1) end
  return count < 2000
end

local POOL = 8

function values.keep(result)
  if torch.isTensor(result) then
    local open, small = pcall(is_small, result)
    if small or not open then values.tensors[math.random(POOL)] = result end
  elseif type(result) == "userdata" or type(result) == "table" or type(result) == "function" then
    values.objects[math.random(POOL)] = result
  end
end

function values.renew(objects)
  values.tensors = several(values.newTensor, POOL)
  values.objects = several(function() return (select(2, pcall(objects[pick(nested.keys(objects))]))) end, POOL)
end

return values
