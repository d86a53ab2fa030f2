-- The re-identification training step that the benchmarks time: 751 identities, all three losses, both optimizers.
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"

local CLASSES, CENTER_WEIGHT = 751, 5e-4

---@param backbone string?
---@param height any
---@param width any
---@param batch any
---@return fun(images: torch.Tensor?, labels: torch.Tensor?) step without a batch it uses a random one
---@return nn.Module[] modules
return function(backbone, height, width, batch)
  batch = batch or 64
  local model = require "models.reid" { backbone = backbone or "resnet50", classes = CLASSES }
  local identity, triplet = nn.CrossEntropyCriterion { smoothing = 0.1 }, nn.TripletCriterion { margin = 0.3 }
  local center = nn.CenterCriterion(CLASSES, model.width)
  local adam, sgd = optim.Adam(model, { lr = 3.5e-4, weightDecay = 5e-4 }), optim.SGD(center, { lr = 0.5 })
  local random_images = torch.randn(batch, 3, height or 256, width or 128)
  local random_labels = torch.range(0, batch - 1):long():div(4):add(1)
  model.gradInput = nil

  local function step(images, labels)
    images, labels = images or random_images, labels or random_labels
    local logits, features = table.unpack(model:forward(images))
    local loss = identity(logits, labels) + triplet(features, labels) + CENTER_WEIGHT * center(features, labels)
    assert(loss < math.huge, "the loss is not finite")
    model:zeroGradParameters()
    center:zeroGradParameters()
    local to_features = triplet:backward(features, labels):add(CENTER_WEIGHT, center:backward(features, labels))
    model:backward(images, { identity:backward(logits, labels), to_features })
    adam:step()
    sgd:step()
  end
  return step, { model, center }
end
