-- The pose estimation training step that the benchmarks time: OpenPose, its masked loss and Adam.
-- He's start keeps activations at the scale of a trained network's; from a deviation of 0.01 they vanish.
local Loss = require "pose.loss"
local optim = require "optim"
local torch = require "torch"

---@param stages any
---@param batch any
---@param side any
---@return fun(images: torch.Tensor?, target: torch.Tensor[]?) step without a batch it uses a random one
---@return nn.Module[] modules
return function(stages, batch, side)
  stages, batch, side = math.tointeger(tonumber(stages or 6)), tonumber(batch or 10), tonumber(side or 368)
  local model, criterion, cells = require "models.openpose" { stages = stages, init = "he" }, Loss(), -(-side // 8)
  local adam = optim.Adam(model, { lr = 1e-4 })
  local random_images = torch.rand(batch, 3, side, side):csub(0.5)
  local random_target = {
    torch.rand(batch, 38, cells, cells),
    torch.rand(batch, 19, cells, cells),
    torch.rand(batch, 1, cells, cells):gt(0.05):float(),
  }
  model.gradInput = nil

  local function step(images, target)
    images, target = images or random_images, target or random_target
    local outputs = model:forward(images)
    assert(criterion:forward(outputs, target) < math.huge, "the loss is not finite")
    model:zeroGradParameters()
    model:backward(images, criterion:backward(outputs, target))
    adam:step()
  end
  return step, { model }
end
