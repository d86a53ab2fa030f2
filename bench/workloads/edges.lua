-- The edge detection training step that the benchmarks time: RCF, with labels a quarter as wide as the images.
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"

---@param batch any
---@param side any
---@return torch.Tensor classes about 3% edges and 5% to ignore
local function random_classes(batch, side)
  local chance = torch.rand(batch, 1, side // 4, side // 4)
  return chance:gt(0.92) + chance:gt(0.95)
end

---@param backbone string?
---@param batch any
---@param side any
---@return fun(images: torch.Tensor?, classes: torch.Tensor?) step without a batch it uses a random one
---@return nn.Module[] modules
return function(backbone, batch, side)
  batch, side = batch or 3, side or 1024
  local model, criterion = require "models.rcf" { backbone = backbone or "resnet101" }, nn.BalancedEdgeCriterion()
  local sgd = optim.SGD(model, { lr = 0.008, momentum = 0.9, weightDecay = 5e-4 })
  local random_images, random_targets = torch.randn(batch, 3, side, side), random_classes(batch, side)
  model.gradInput = nil

  local function step(images, classes)
    images, classes = images or random_images, classes or random_targets
    model.size = { classes:size(3), classes:size(4) }
    local fused = model:forward(images)[6]
    assert(criterion:forward(fused, classes) < math.huge, "the loss is not finite")
    model:zeroGradParameters()
    model:backward(images, { [6] = criterion:backward(fused, classes) })
    sgd:step()
  end
  return step, { model }
end
