-- The re-identification training step that the benchmarks time: 751 identities, all three losses, both optimizers.
local nn = require "nn"
local optim = require "optim"
local sys = require "sys"
local torch = require "torch"

local CLASSES, BATCH, CENTER_WEIGHT = 751, 64, 5e-4

---@param backbone string
---@param height any
---@param width any
---@return fun(next_batch: function?): number step returns its seconds; without a source of batches it uses a random one
---@return nn.Module[] modules
return function(backbone, height, width)
  local model = require "models.reid" { backbone = backbone, classes = CLASSES }
  local identity, triplet = nn.CrossEntropyCriterion { smoothing = 0.1 }, nn.TripletCriterion { margin = 0.3 }
  local center = nn.CenterCriterion(CLASSES, model.width)
  local adam, sgd = optim.Adam(model, { lr = 3.5e-4, weightDecay = 5e-4 }), optim.SGD(center, { lr = 0.5 })
  local random_images = torch.randn(BATCH, 3, height, width)
  local random_labels = torch.range(0, BATCH - 1):long():div(4):add(1)
  model.gradInput = nil

  local function step(next_batch)
    local start, images, labels = sys.clock(), random_images, random_labels
    if next_batch then images, labels = next_batch() end
    local logits, features = table.unpack(model:forward(images))
    local loss = identity(logits, labels) + triplet(features, labels) + CENTER_WEIGHT * center(features, labels)
    assert(loss < math.huge, "the loss is not finite")
    model:zeroGradParameters()
    center:zeroGradParameters()
    local to_features = triplet:backward(features, labels):add(CENTER_WEIGHT, center:backward(features, labels))
    model:backward(images, { identity:backward(logits, labels), to_features })
    adam:step()
    sgd:step()
    return sys.clock() - start
  end
  return step, { model, center }
end
