-- Training steps of RCF from reproducible weights; tests/oracle/rcf.py is the other side.
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"
local trials = require "tests.support.trials"

-- Returns flat double tensors by name. The case is "plain", "shared" or "deep".
return function(backbone, case, dtype, height, width, steps)
  local deep, size = case == "deep", { height // 2, width // 3 }
  local model = trials.start(dtype, require "models.rcf", {
    backbone = backbone, size = size, share_dsn4 = case == "shared", align_corners = not deep, c1_before_pool = deep,
  })
  local state, before = model:state(), {}
  for name, tensor in pairs(state) do before[name] = tensor:clone() end
  local criterion = nn.BalancedEdgeCriterion()
  local optimizer = optim.SGD(model, { lr = 0.008, momentum = 0.9, weightDecay = 5e-4 })
  model.gradInput = nil

  local results, keep = trials.results()
  local images
  for step = 1, steps do
    images = trials.uniform(20000 + step, { 2, 3, height, width }, -2, 2):to(dtype)
    local chance = trials.uniform(step, { 2, 1, size[1], size[2] }, -1, 1)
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
