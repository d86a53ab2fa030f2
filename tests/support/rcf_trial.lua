-- Training steps of RCF from reproducible weights; tests/oracle/rcf.py is the other side.
local nested = require "nn.nested"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"
local trials = require "tests.support.trials"

local function uniform(seed, size, low, high)
  torch.manualSeed(seed)
  return torch.empty("double", size):uniform(low, high)
end

-- Returns flat double tensors by name. The case is "plain", "shared" or "deep".
return function(backbone, case, dtype, height, width, steps)
  local deep, size = case == "deep", { height // 2, width // 3 }
  local model = require "models.rcf" {
    backbone = backbone, size = size, share_dsn4 = case == "shared", align_corners = not deep, c1_before_pool = deep,
  }:type(dtype)
  local state, before, results = model:state(), {}, {}
  for seed, name in ipairs(nested.keys(state)) do
    local tensor = state[name]
    if tensor:dtype() ~= "long" then tensor:copy(uniform(seed, tensor:size(), trials.range(name, tensor))) end
    before[name] = tensor:clone()
  end
  local criterion = nn.BalancedEdgeCriterion()
  local optimizer = optim.SGD(model, { lr = 0.008, momentum = 0.9, weightDecay = 5e-4 })
  model.gradInput = nil

  local function keep(name, tensor) results[name] = tensor:reshape(tensor:nElement()):double() end
  local images
  for step = 1, steps do
    images = uniform(20000 + step, { 2, 3, height, width }, -2, 2):to(dtype)
    local chance = uniform(step, { 2, 1, size[1], size[2] }, -1, 1)
    local classes, maps = chance:gt(0.6) + chance:gt(0.8), model:forward(images)
    keep("losses/" .. step, torch.DoubleTensor { criterion:forward(deep and maps or maps[6], classes) })
    model:zeroGradParameters()
    model:backward(images, deep and criterion:backward(maps, classes) or { [6] = criterion:backward(maps[6], classes) })
    if step == 1 then
      for number, logits in ipairs(maps) do keep("outputs/" .. number, logits) end
      for name, gradient in pairs(model:gradients()) do keep("gradients/" .. name, gradient) end
    end
    optimizer:step()
  end
  for name, tensor in pairs(state) do keep("steps/" .. name, tensor - before[name]) end
  model.size = false
  keep("evaluation/fused", model:evaluate():forward(images)[6])
  return results
end
