---@meta train.core

---@class train.core
local core = {}

---How often a tensor's storage has been written in place.
---@param tensor torch.Tensor
---@return integer
function core.writes(tensor) end

return core
