-- Training steps of the ReID model from reproducible weights; tests/oracle/reid_models.py is the other side.
local dist = require "dist"
local nn = require "nn"
local optim = require "optim"
local shares = require "data.shares"
local torch = require "torch"
local trials = require "tests.support.trials"

local CLASSES, CENTER_WEIGHT, CENTER_LR = 5, 5e-4, 0.5

local uniform = trials.uniform

-- Returns flat double tensors by name. Under mpiexec, each rank takes its share of the batch.
return function(variant, optimizer_name, dtype, size, steps, sync)
  local backbone, width = trials.split(variant)
  local model = trials.start(dtype, require "models.reid", { backbone = backbone, width = width, classes = CLASSES })
  local identity, triplet = nn.CrossEntropyCriterion { smoothing = 0.1 }, nn.TripletCriterion { margin = 0.3 }
  local center = nn.CenterCriterion(CLASSES, model.width):type(dtype)
  local state, before = model:state(), {}
  state.centers = center.centers:copy(uniform(10000, center.centers:size(), -1, 1))
  for name, tensor in pairs(state) do before[name] = tensor:clone() end
  local momentum = optimizer_name == "SGD" and 0.9 or nil
  local optimizer = optim[optimizer_name](model, { lr = 3.5e-4, weightDecay = 5e-4, momentum = momentum })
  local center_optimizer = optim.SGD(center, { lr = CENTER_LR })
  model.gradInput = nil

  local world, grain = dist.world, { unit = 1, least = 1 }
  local division = { rank = world:rank(), ranks = world:size(), parts = 1, part = grain, share = grain }
  local share = shares.of(size[1], division)[1]
  local parallel = dist.parallelize({ model, center, triplet }, { syncBatchNorm = sync })
  if size[1] < world:size() then parallel:setShare(share) end -- otherwise the ranks count for themselves
  local function own(rows) return rows:narrow(1, share.own > 0 and share.first + 1 or 1, share.held) end
  local function gathered(rows) return torch.cat(world:allgather(rows:narrow(1, 1, share.own)), 1) end

  local results, keep = trials.results()
  local labels, images = own(torch.range(0, size[1] - 1):long():div(2):remainder(CLASSES):add(1)), nil
  for step = 1, steps do
    images = own(uniform(20000 + step, size, -2, 2):to(dtype))
    local logits, features = table.unpack(model:forward(images))
    local losses = { identity(logits, labels), triplet(features, labels), center(features, labels) }
    keep("losses/" .. step, world:allreduce(torch.DoubleTensor(losses) * (share.own / share.total)))
    model:zeroGradParameters()
    center:zeroGradParameters()
    local to_features = triplet:backward(features, labels):add(CENTER_WEIGHT, center:backward(features, labels))
    model:backward(images, { identity:backward(logits, labels), to_features })
    if step == 1 then
      keep("outputs/logits", gathered(logits))
      keep("outputs/features", gathered(features))
      keep("gradients/centers", center.centers:grad() * CENTER_WEIGHT)
      for name, gradient in pairs(model:gradients()) do keep("gradients/" .. name, gradient) end
    end
    optimizer:step()
    center_optimizer:step()
  end
  parallel:agreeOnBuffers()
  for name, tensor in pairs(state) do keep("steps/" .. name, tensor - before[name]) end
  keep("evaluation/features", gathered(model:evaluate():forward(images)))
  return results
end
