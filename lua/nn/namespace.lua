-- The table that `require "nn"` returns, for the files that fill it.
local core = require "nn.core"
require "torch"

---@class nn
---@field [string] any the classes
local nn = {}

---Makes a tensor trainable, under the name of whichever module field it is assigned to. Fields named `weight` and
---`bias` need no such call.
---@param tensor torch.Tensor
---@return torch.Tensor
function nn.Parameter(tensor) return core.makeParameter(tensor:contiguous()) end

---Whether a value is a trainable tensor.
nn.isParameter = core.isParameter

---@class torch.Tensor
local Tensor = require("torch.core").methods

---A parameter's gradient. Writing to it changes what the optimizer sees.
---@return torch.Tensor
function Tensor:grad() return core.gradient(self) end

---A frozen parameter gets no gradient and no update.
---@param frozen boolean? true
---@return torch.Tensor self
function Tensor:freeze(frozen)
  core.setFrozen(self, frozen ~= false)
  return self
end

---Whether a parameter is frozen.
---@return boolean
function Tensor:isFrozen() return core.isFrozen(self) end

return nn
