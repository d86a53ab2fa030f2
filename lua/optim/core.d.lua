---@meta optim.core
-- What C implements of optim; the comments in src/lua/optim give each function's contract.

---@class optim.core
---@field newOptimizer fun(class: table, slots: integer): optim.Optimizer
---@field fields fun(self: optim.Optimizer): table
---@field __gc fun(optimizer: optim.Optimizer)
---@field clear fun(self: optim.Optimizer)
---@field steps fun(self: optim.Optimizer, slot: integer, count: integer?): integer
---@field tensor fun(self: optim.Optimizer, slot: integer, index: integer, parameter: torch.Tensor?): torch.Tensor
---@field sgd fun(self: optim.Optimizer, slot: integer, parameter: torch.Tensor, ...: number|boolean)
---@field adam fun(self: optim.Optimizer, slot: integer, parameter: torch.Tensor, ...: number|boolean)
---@field norm fun(tensor: torch.Tensor): number
local core = {}

return core
