---@meta nn.core
-- What C implements of nn; the comments in src/lua/nn give each function's contract.

---@alias nn.Op fun(x: torch.Tensor, ...: any): torch.Tensor
---@alias nn.Loss fun(x: torch.Tensor, labels: torch.Tensor, ...: any): any

---@class nn.core
---@field newModule fun(class: table): nn.Module
---@field isModule fun(value: any): boolean
---@field fields fun(module: nn.Module): table
---@field getter fun(computed: table<string, fun(module: nn.Module): any>): fun(module: nn.Module, key: any): any
---@field nodeCount fun(): integer
---@field autocast fun(dtype: torch.dtype): torch.dtype
---@field multiplyAdds fun(count: integer): number
---@field watch fun(locate: (fun(): integer)?)
---@field anomaly fun(): nn.Finding?
---@field recompute fun(count: integer, results: torch.Tensor[]?)
---@field isRecording fun(): boolean
---@field forward fun(module: nn.Module, inputs: table, body: function, wants: boolean, training: boolean): any, any
---@field isCurrent fun(module: nn.Module): boolean
---@field backward fun(module: nn.Module, gradients: table, wants: boolean, scale: number?, ready: function?): table
---@field foreign fun(inputs: torch.Tensor[], forward: function, backward: function): torch.Tensor[]
---@field makeParameter fun(tensor: torch.Tensor): torch.Tensor
---@field isParameter fun(value: any): boolean
---@field identity fun(parameter: torch.Tensor): lightuserdata
---@field storageIdentity fun(tensor: torch.Tensor): lightuserdata
---@field gradient fun(parameter: torch.Tensor): torch.Tensor
---@field setGradient fun(parameter: torch.Tensor, gradient: torch.Tensor)
---@field zeroGradient fun(parameter: torch.Tensor)
---@field setFrozen fun(parameter: torch.Tensor, frozen: boolean)
---@field isFrozen fun(parameter: torch.Tensor): boolean
---@field needsUpdate fun(parameter: torch.Tensor): boolean
---@field conv nn.Op
---@field transposedConv nn.Op
---@field maxPool nn.Op
---@field averagePool nn.Op
---@field resizeBilinear nn.Op
---@field linear nn.Op
---@field activate nn.Op
---@field dropout nn.Op
---@field batchNorm nn.Op
---@field instanceNorm nn.Op
---@field classLoss nn.Loss
---@field tripletLoss nn.Loss
---@field centerLoss nn.Loss
---@field edgeLoss nn.Loss
local core = {}

return core
