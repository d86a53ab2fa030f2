-- Times the re-identification training step on random tensors: nnlua bench/reid_step.lua BACKBONE HEIGHT WIDTH STEPS
-- Under mpiexec it is data-parallel, with a batch for each rank.
local dist = require "dist"
local nn = require "nn"
local optim = require "optim"
local sys = require "sys"
local torch = require "torch"

local CLASSES, BATCH, CENTER_WEIGHT = 751, 64, 5e-4
local backbone, height, width, steps = arg[1], tonumber(arg[2]), tonumber(arg[3]), tonumber(arg[4])

local model = require "models.reid" { backbone = backbone, classes = CLASSES }
local identity, triplet = nn.CrossEntropyCriterion { smoothing = 0.1 }, nn.TripletCriterion { margin = 0.3 }
local center = nn.CenterCriterion(CLASSES, model.width)
local adam, sgd = optim.Adam(model, { lr = 3.5e-4, weightDecay = 5e-4 }), optim.SGD(center, { lr = 0.5 })
local images, labels = torch.randn(BATCH, 3, height, width), torch.range(0, BATCH - 1):long():div(4):add(1)
model.gradInput = nil
dist.parallelize { model, center }

for _ = 1, steps do
  local start = sys.clock()
  local logits, features = table.unpack(model:forward(images))
  local loss = identity(logits, labels) + triplet(features, labels) + CENTER_WEIGHT * center(features, labels)
  model:zeroGradParameters()
  center:zeroGradParameters()
  local to_features = triplet:backward(features, labels):add(CENTER_WEIGHT, center:backward(features, labels))
  model:backward(images, { identity:backward(logits, labels), to_features })
  adam:step()
  sgd:step()
  if dist.world:rank() == 0 then print(sys.clock() - start, loss) end
end
