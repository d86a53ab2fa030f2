-- Turns what a pickle describes into tensors and plain tables. docs/weights.md says what becomes of each Python type.
local builders = require "torch.pytorch.builders"
local limits = require "sys.limits"
local modules = require "torch.pytorch.modules"
local order = require "torch.order"
local pickle = require "torch.pytorch.pickle"
local stored = require "torch.stored"
local tensors = require "torch.pytorch.tensors"

---@class torch.pytorch.Converter
---@field fetch torch.pytorch.Fetch
---@field fail torch.Fail
---@field spend torch.Spend
---@field storages table<string, torch.Tensor> the elements that have been fetched
---@field package results table<pickle.Node, any>
---@field package open table<pickle.Node, integer> the depth of each node that is being converted
---@field package depth integer
---@field package object_depth integer of the innermost object of an unknown class
local Converter = {}
Converter.__index = Converter

---@param map table
---@param key any a node
---@param value any a node
function Converter:put(map, key, value)
  key = self:value(key)
  order.put(map, key == nil and "None" or key ~= key and "nan" or key, self:value(value))
end

---Adds the items of a list or dict to a table.
---@param target table
---@param node pickle.Node?
---@return table target
function Converter:fill(target, node)
  if node and node.kind == "dict" then
    for i = 1, #node, 2 do self:put(target, node[i], node[i + 1]) end
  elseif node then
    for i = 1, #node do target[i] = self:value(node[i]) end
  end
  return target
end

---An object that has no builder, as a table of whatever it was given.
---@param node pickle.Node
---@return table
function Converter:describe(node)
  local outer, state = self.object_depth, node.state
  self.object_depth = self.depth
  local object = self:fill(self:fill({}, node.list), node.dict)
  if pickle.is(state, "dict") then self:fill(object, state) else object.__state = self:value(state) end
  object.__class = self:value(node.class)
  object.__arguments = #node.arguments > 0 and self:value(node.arguments) or nil
  self.object_depth = outer
  return object
end

---@param node pickle.Node
---@return any
function Converter:object(node)
  local class = pickle.is(node.class, "name") and node.class.name or ""
  local build = builders[class:gsub("^numpy%._core%.", "numpy.core.")]
  if build then return build(self, node) end
  if class:find("^torch.*%._rebuild_") then
    self.fail("it has a tensor made by %s, which is not supported", stored.quote(class))
  end
  return modules.state(self, node) or self:describe(node)
end

---@param node any
---@return any
function Converter:value(node)
  self.spend(1)
  if type(node) ~= "table" then return node end
  if node.kind == "none" or node.kind == "name" then return node.name end
  if self.results[node] ~= nil then return self.results[node] end
  if self.open[node] then -- Objects often know their parents, as configurations do. That link is left out.
    return self.open[node] > self.object_depth and self.fail("it holds a list or dictionary that holds itself") or nil
  end
  if self.depth == limits.nesting then self.fail("%s", stored.TOO_DEEP) end

  self.depth = self.depth + 1
  self.open[node] = self.depth
  if node.kind == "object" then
    self.results[node] = self:object(node)
  elseif node.kind == "storage" then
    self.results[node] = tensors.elements(self, node)
  else
    self.results[node] = self:fill({}, node)
  end
  self.depth, self.open[node] = self.depth - 1, nil
  return self.results[node]
end

---@param root any what `pickle.load` gave
---@param spend torch.Spend and with it
---@param fetch torch.pytorch.Fetch
---@param fail torch.Fail
---@return any
return function(root, spend, fetch, fail)
  local converter = setmetatable({ fetch = fetch, fail = fail, storages = {}, results = {}, open = {} }, Converter)
  converter.spend, converter.depth, converter.object_depth = spend, 0, 0
  return converter:value(root)
end
