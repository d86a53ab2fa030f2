-- Cross-entropy of a network's logits, and of its side heads' if it has any.
local nn = require "nn"
local torch = require "torch"

---@class classify.Loss: nn.Criterion
---@field entropy nn.CrossEntropyCriterion
---@field side_weights number[]
local Loss = torch.class("classify.Loss", "nn.Criterion", {})

---@param smoothing number
---@param side_weights number[] of each output after the first; 1 where there is none
function Loss:__init(smoothing, side_weights)
  self.entropy, self.side_weights = nn.CrossEntropyCriterion { smoothing = smoothing }, side_weights
end

---@param output torch.Tensor|torch.Tensor[]
---@param target torch.Tensor labels, or each class's probability
function Loss:updateOutput(output, target)
  if torch.isTensor(output) then return self.entropy:forward(output, target) end
  local total = self.entropy:forward(output[1], target)
  for i = 2, #output do total = total + self.entropy:forward(output[i], target) * (self.side_weights[i - 1] or 1) end
  return total
end

return Loss
