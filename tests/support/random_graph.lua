-- Small random networks, to run whole or with each module in a record of its own, where nothing can be fused.
local Lambda = require "tests.support.lambda"
local nn = require "nn"
local torch = require "torch"

local function pick(...) return (select(math.random(select("#", ...)), ...)) end

local Written = torch.class("tests.Written", "nn.Module", {})
function Written.updateOutput(_, x) return torch.cmul(x, x) * 0.1 + x end
function Written.updateGradInput(_, x, g) return torch.cmul(x * 0.2 + 1, g) end

local function convolution(inputs, outputs, options)
  options.bias, options.dilation = pick(true, false), pick(1, 1, 2)
  local height, width = table.unpack(pick({ 1, 1 }, { 3, 3 }, { 3, 3 }, { 5, 5 }, { 1, 3 }, { 7, 5 }))
  options.kernel, options.pad = { height, width }, { height // 2 * options.dilation, width // 2 * options.dilation }
  return nn.SpatialConvolution(inputs, outputs, options)
end

local function batch_norm(channels)
  local bn = nn.SpatialBatchNormalization(channels, { affine = pick(true, true, false) })
  for _, name in ipairs { "weight", "bias", "running_mean", "running_var" } do
    if bn[name] then bn[name]:uniform(0.5, 1.5) end
  end
  return bn
end

local function shuffle(x)
  local n, c, h, w = table.unpack(x:size())
  return x:reshape(n, 2, c // 2, h, w):transpose(2, 3):reshape(n, c, h, w)
end

local function write_to_slice(x)
  local y = x:clone()
  y:narrow(4, 1, 1):mul(2)
  return y
end

local function read_early(x)
  x:sum():item()
  return x
end

-- Each adds steps after value `x`, which has `c` channels, and returns the last. All values have one height and width.
local MOVES = {
  function(g, x, c) return g:add(convolution(c, c, { groups = pick(1, c, c % 2 == 0 and c // 2 or 1) }), c, x) end,
  function(g, x, c)
    local outputs = pick(1, 3, 8, 20)
    return g:add(convolution(c, outputs, {}), outputs, x)
  end,
  function(g, x, c)
    x = g:add(batch_norm(c), c, g:add(convolution(c, c, { groups = pick(1, c) }), c, x))
    return pick(true, false) and g:add(nn.ReLU(), c, x) or x
  end,
  function(g, x, c)
    local smaller = g:add(convolution(c, c, { stride = 2, groups = pick(1, c) }), false, x)
    return g:add(nn.SpatialUpSamplingBilinear { oheight = g.size[3], owidth = g.size[4] }, c, smaller)
  end,
  function(g, x, c) return g:add(batch_norm(c), c, x) end,
  function(g, x, c) return g:add(pick(nn.ReLU(), nn.HardTanh(-0.5, 0.7)), c, x) end,
  function(g, x, c) return g:add(nn.CAddTable(), c, x, g:any(c)) end,
  function(g, x, c) return g:add(nn.ReLU(), c, g:add(nn.CAddTable(), c, g:any(c), x)) end,
  function(g, x, c) return g:add(Lambda(function(y) return y[1] + y[2]:mean { 3, 4 } end), c, x, g:any(c)) end,
  function(g, x, c)
    local other = g:any()
    return g:add(nn.JoinTable(2), c + g.channels[other], x, other)
  end,
  function(g, x, c)
    local count = math.random(c)
    local first = math.random(c - count + 1)
    return g:add(Lambda(function(y) return y:narrow(2, first, count) end), count, x)
  end,
  function(g, x, c)
    return g:add(pick(Written(), nn.Dropout(0.3), Lambda(write_to_slice), Lambda(read_early),
      c % 2 == 0 and Lambda(shuffle) or nn.Tanh()), c, x)
  end,
}

local Graph = {}
Graph.__index = Graph

function Graph:add(module, channels, ...)
  table.insert(self.modules, module)
  self.inputs[#self.modules], self.channels[#self.modules] = { ... }, channels
  return #self.modules
end

-- A value with so many channels, or with any number. Value 0 is the input.
function Graph:any(channels)
  while true do
    local x = math.random(0, #self.modules)
    if self.channels[x] and self.channels[x] == (channels or self.channels[x]) then return x end
  end
end

function Graph:argument(step, values)
  local first, second = table.unpack(self.inputs[step])
  return second and { values[first], values[second] } or values[first]
end

-- The results, and every value. Outside a module's `forward`, each step is a record of its own.
function Graph:forward(input)
  local values = { [0] = input }
  for step, module in ipairs(self.modules) do values[step] = module:forward(self:argument(step, values)) end
  return { values[self.results[1]], values[self.results[2]] }, values
end

function Graph:backward(values, result_gradients)
  local gradients = {}
  local function add(x, g) gradients[x] = gradients[x] and gradients[x] + g or g end
  for i, x in ipairs(self.results) do add(x, result_gradients[i]) end
  for step = #self.modules, 1, -1 do
    local g = gradients[step] and self.modules[step]:backward(self:argument(step, values), gradients[step])
    for i, x in ipairs(g and self.inputs[step] or {}) do add(x, torch.isTensor(g) and g or g[i]) end
  end
  return gradients[0]
end

-- The same seed gives the same graph, with the same weights. Its `model` runs it whole.
return function(seed, dtype)
  math.randomseed(seed)
  torch.manualSeed(seed)
  local size = { pick(2, 3), pick(2, 4, 18), pick(3, 5), pick(3, 6) }
  local g, x = setmetatable({ size = size, modules = {}, inputs = {}, channels = { [0] = size[2] } }, Graph), 0
  for _ = 1, math.random(3, 9) do
    x = math.random(4) == 1 and g:any() or x
    x = MOVES[math.random(#MOVES)](g, x, g.channels[x])
  end
  g.results = { x, g:any() }
  g.model = Lambda(function(input) return (g:forward(input)) end)
  g.model.parts = g.modules
  g.model[dtype](g.model)
  g.trains = math.random(4) > 1
  if not g.trains then g.model:evaluate() end
  for _, module in ipairs(g.modules) do
    if module.weight and math.random(4) == 1 then module:freeze "." end
    if module.running_mean and math.random(3) == 1 then module:evaluate() end
  end
  return g
end
