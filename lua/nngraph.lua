-- nngraph: from here on, calling a module on nodes, or on nothing, gives a node for nn.gModule.
local nn = require "nn"
local torch = require "torch"

local Node = assert(nn.gModule and torch.getmetatable "nngraph.Node") -- reading the first loads both

---@param input any
local function is_wiring(input)
  local first = type(input) == "table" and not torch.typename(input) and input[1] or input
  return input == nil or torch.isTypeOf(first, "nngraph.Node")
end

function nn.Module:__call__(input, ...) return is_wiring(input) and Node(self, input) or self:forward(input, ...) end

return { Node = Node }
