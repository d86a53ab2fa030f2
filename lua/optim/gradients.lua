-- One update's gradients: the loss scale that they carry, and their norms. Each is read once, however often the search
-- for overflow and the clipping ask for its norm.
local core = require "optim.core"
local nn_core = require "nn.core"

---@class optim.Gradients
---@field scale number
---@field package norms table<torch.Tensor, number> by parameter
local Gradients = {}
Gradients.__index = Gradients

---The norm of a parameter's gradient with the scale divided out; 0 if an optimizer would leave the parameter alone.
---@param parameter torch.Tensor
---@return number
function Gradients:norm(parameter)
  if not nn_core.needsUpdate(parameter) then return 0 end
  self.norms[parameter] = self.norms[parameter] or core.norm(parameter:grad():contiguous()) / self.scale
  return self.norms[parameter]
end

---@param scale number? 1
---@return optim.Gradients
return function(scale) return setmetatable({ scale = scale or 1, norms = {} }, Gradients) end
