-- A run's state at a point from which it can be resumed, kept while the run goes on, so that the step or evaluation
-- that follows can be abandoned. Little is copied: until the next update, only running statistics change.
local core = require "train.core"
local nested = require "nn.nested"
local nn = require "nn"
local torch = require "torch"

---@class train.Mark
---@field state table what a checkpoint holds
---@field package shared table<string, table<torch.Tensor, integer>> by part: the writes to each tensor that is no copy
local Mark = {}
Mark.__index = Mark

---The name of a part that has since been changed in place, which spoils the mark.
---@return string?
function Mark:findChanged()
  for _, name in ipairs(nested.keys(self.shared)) do
    for tensor, writes in pairs(self.shared[name]) do
      if core.writes(tensor) ~= writes then return tostring(name) end
    end
  end
  return nil
end

---@param state table of each part, by name
---@param parts train.Parts
---@param whole table<string, boolean> the parts to copy entirely
---@return train.Mark
return function(state, parts, whole)
  local self = setmetatable({ state = {}, shared = {} }, Mark)
  for name, own in pairs(state) do
    local is_module, shared = torch.isTypeOf(parts[name], "nn.Module"), {}
    self.shared[name] = shared
    self.state[name] = nested.map(own, function(tensor)
      if whole[name] or is_module and not nn.isParameter(tensor) then return tensor:clone() end
      shared[tensor] = core.writes(tensor)
      return tensor
    end)
  end
  return self
end
