-- Calls the whole of torch, nn and optim with seeded wrong arguments, inside and outside `forward`. Any error will do,
-- but no crash; the sanitizers make this sharp. NNLUA_TRIALS asks for a longer search.
local Lambda = require "tests.support.lambda"
local nested = require "nn.nested"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"

local TRIALS = tonumber(os.getenv "NNLUA_TRIALS") or 150
local generator = torch.Generator(TRIALS)
local function pick(list) return list[generator:random(#list)] end

-- Sizes are small, or too large for any machine: those between would only be slow.
local SMALL = { 1, 1, 1, 2, 2, 2, 3, 4, 0, -1, -2, 0.5 }
local ODD = { 1 << 46, 1 << 62, math.maxinteger, math.mininteger, -(1 << 31), 1e300, math.huge, 0 / 0, true, false, "",
  "long", "double", type, {}, { {} }, { 1, 2 }, { 2, { 1, -1 } }, { -1, 1 << 62 }, { kernel = 2, pad = 1 },
  { kernel = 1, stride = 1 << 31 }, { kernel = { 3, 1 }, dilation = 2 }, { margin = 0 / 0 }, { lr = 0.1 } }
local SIZES = { {}, { 0 }, { 1 }, { 2 }, { 2 }, { 0, 2 }, { 2, 0 }, { 2, 2 }, { 2, 2 }, { 2, 3 }, { 2, 2, 2 },
  { 2, 2, 3, 3 }, { 2, 2, 3, 3 }, { 1, 2, 1, 1 }, { 0, 2, 3, 3 }, { 1, 1, 1, 2, 1, 1, 1, 2 } }

local function new_tensor()
  return torch.empty(pick { "float", "float", "float", "double", "long", "int", "byte" }, pick(SIZES)):random(0, 2)
end

local tensors = {} -- results come back as arguments, so views, parameters and stale handles do too

local function argument()
  local kind = generator:random(10)
  if kind <= 4 then return pick(tensors) end
  if kind == 5 then return { pick(tensors), pick(tensors) } end
  return pick(kind <= 8 and SMALL or ODD)
end

local successes = 0

local function try(fn, ...)
  local ok, result = pcall(fn, ...)
  if not ok then return nil end
  successes = successes + 1
  if torch.isTensor(result) and result:nElement() < 500 and math.max(0, table.unpack(result:size())) < 500 then
    tensors[generator:random(#tensors)] = result
  end
  return result
end

local function some_arguments(count)
  if count > 0 then return argument(), some_arguments(count - 1) end
end

local function try_wildly(fn, first) return try(fn, first, some_arguments(generator:random(0, 4))) end

local SKIPPED = { save = true, load = true, class = true, setnumthreads = true, __gc = true, __close = true }

local function callables(...)
  local list = {}
  for _, library in ipairs { ... } do
    for _, name in ipairs(nested.keys(library)) do
      if not SKIPPED[name] and type(library[name]) ~= "string" then list[#list + 1] = library[name] end
    end
  end
  return list
end

local tensor_functions = callables(torch, require("torch.core").methods, require("torch.core").metatable)
local classes, module_methods = callables(nn), callables(nn.Module, nn.Container)

local function abuse_tensors()
  for _ = 1, 30 do
    try_wildly(pick(tensor_functions), generator:random(5) > 1 and pick(tensors) or argument())
  end
  return { pick(tensors), pick(tensors) }
end

local FIELDS = { "weight", "bias", "gradWeight", "running_mean", "running_var", "num_batches_tracked", "centers",
  "weights", "kW", "dH", "padW", "dilationH", "groups" }

local function abuse_module(module)
  for _ = 1, 4 do
    local input, target = generator:random(5) > 1 and pick(tensors) or argument(), pick(tensors)
    local output = try(module.forward, module, input, target)
    try(module.backward, module, input, argument())
    try(module.backward, module, input, type(output) == "number" and target or output)
    try_wildly(pick(module_methods), module)
    local optimizer = try(optim[pick(optim.names())], module)
    if optimizer then
      try(optimizer.step, optimizer)
      try_wildly(optimizer[pick { "loadState", "rate", "setRateFactor", "state" }], optimizer)
      try(optimizer.step, optimizer)
    end
    try(function() module[pick(FIELDS)] = generator:random(4) > 1 and argument() or nil end)
  end
end

it("no misuse crashes the process", function()
  for _ = 1, TRIALS do
    for i = 1, 8 do tensors[i] = new_tensor() end
    abuse_tensors()
    abuse_module(Lambda(function(x)
      tensors[1], tensors[2] = x, nn.Parameter(torch.ones(2, 2))
      return abuse_tensors()
    end))
    for _ = 1, 6 do
      for i = 1, 8 do tensors[i] = new_tensor() end
      local module = try(pick(classes), pick { 2, 2, argument() }, some_arguments(generator:random(0, 3)))
      if torch.isTypeOf(module, "nn.Module") then abuse_module(module) end
    end
  end
  assert.is_true(successes > 20 * TRIALS, "too few calls got past the checks of their arguments")
  assert.equal(3, nn.Identity():forward(torch.ones(3)):sum())
end)
