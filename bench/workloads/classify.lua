-- The classification training step that the benchmarks time.
local models = require "models"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"

local CLASSES = 1000

---@param arch string?
---@param batch any
---@param side any
---@param weights string? a file or hf:OWNER/NAME, in place of random ones
---@return fun() step
---@return nn.Module[] modules
return function(arch, batch, side, weights)
  arch = arch or "mobilenet"
  local about, options = models.describe(arch), { classes = CLASSES }
  if #about.aux_weights > 0 then options.aux_logits = false end
  batch, side = batch or 64, side or about.size
  local model = models.classifier(arch, options)
  if weights then model:loadState(require("train.weights").read(weights).state) end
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
