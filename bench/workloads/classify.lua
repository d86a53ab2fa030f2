-- The classification training step that the benchmarks time.
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"

local CLASSES = 1000

---@param arch string?
---@param batch any
---@param side any
---@return fun() step
---@return nn.Module[] modules
return function(arch, batch, side)
  batch, side = batch or 64, side or 224
  local model = require("models").classifier(arch or "mobilenet", { classes = CLASSES })
  local criterion = nn.CrossEntropyCriterion()
  local sgd = optim.SGD(model, { lr = 0.01, momentum = 0.9, weightDecay = 1e-4 })
  local images, labels = torch.randn(batch, 3, side, side), torch.range(1, batch):long()
  model.gradInput = nil

  local function step()
    local output = model:forward(images)
    assert(criterion:forward(output, labels) < math.huge, "the loss is not finite")
    model:zeroGradParameters()
    model:backward(images, criterion:backward(output, labels))
    sgd:step()
  end
  return step, { model }
end
