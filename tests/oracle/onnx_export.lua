-- The nnlua side of onnx_export.py: exports each named model, and saves its results for inputs of several sizes.
--   nnlua onnx_export.lua FOLDER [cases | reid:BACKBONE | rcf:BACKBONE | openpose | ARCHITECTURE]...
local models = require "models"
local nested = require "nn.nested"
local onnx = require "onnx"
local torch = require "torch"

local folder = arg[1]

local function random_input(given, trial, options)
  if not torch.isTensor(given) and type(given[1]) ~= "number" then
    local inputs = {}
    for i, item in ipairs(given) do inputs[i] = random_input(item, trial, options) end
    return inputs
  end
  local shape = torch.isTensor(given) and given:size() or { table.unpack(given) }
  if not options.fixedBatch then shape[1] = trial[1] end
  if options.freeSize then shape[3], shape[4] = shape[3] + trial[2], shape[4] + trial[3] end
  return torch.isTensor(given) and torch.empty(given:dtype(), shape):random(0, 5) or torch.randn(shape)
end

-- Gives the batch norms real statistics and weights, so that results neither vanish nor explode with depth.
local function calibrate(model, input)
  for _, module in ipairs(model:listModules()) do
    if module.eps and module.weight then
      module.weight:uniform(0.3, 0.8)
      module.bias:uniform(-0.2, 0.5)
    end
    if module.running_mean then module.momentum = 1 end
  end
  model:forward(input)
  for _, module in ipairs(model:listModules()) do
    if module.running_var then module.running_var:add(0.1) end
  end
end

local function export(name, model, input, options, trials)
  options = options or {}
  calibrate(model, random_input(input, { 2, 0, 0 }, options))
  onnx.export(("%s/%s.onnx"):format(folder, name), model, input, options)
  local tensors = {}
  for t, trial in ipairs(trials) do
    local given = random_input(input, trial, options)
    for i, tensor in ipairs(nested.flatten { given, model:evaluate():forward(given) }) do
      tensors[("%d.%d"):format(t - 1, i - 1)] = tensor
    end
  end
  torch.save(("%s/%s.safetensors"):format(folder, name), tensors)
end

local FEW = { { 1, 0, 0 }, { 3, 13, 22 } }
local MANY = { { 1, 0, 0 }, { 2, 1, 2 }, { 3, 2, 5 }, { 4, 3, 1 }, { 33, 12, 7 } }

for _, name in ipairs { table.unpack(arg, 2) } do
  local kind, backbone = name:match "^(%a+):(.*)"
  torch.manualSeed(1)
  if name == "cases" then
    for _, case in ipairs((require "tests.support.onnx_cases")) do
      export(case.name, case.build(), case.input, case.options, MANY)
    end
  elseif kind == "reid" then
    export(name, require "models.reid" { classes = 5, backbone = backbone }, { 1, 3, 128, 64 }, nil, FEW)
  elseif kind == "rcf" then
    local model = require "models.rcf" { backbone = backbone, init = "calm" }
    export(name, model, { 1, 3, 65, 49 }, { freeSize = true }, FEW)
  elseif name == "openpose" then
    local model = require "models.openpose" { width = 0.25, batch_norm = true, init = "he" }
    export(name, model, { 1, 3, 64, 48 }, { freeSize = true }, FEW)
  else
    local about = models.describe(name)
    local side = math.max(96, about.smallest_training)
    export(name, models.classifier(name, { classes = 10 }), { 1, 3, side, side }, nil, FEW)
  end
  collectgarbage()
end
