-- Turns what a pickle describes into tensors and plain tables. docs/weights.md says what becomes of each Python type.
local builders = require "torch.pytorch.builders"
local modules = require "torch.pytorch.modules"
local order = require "torch.order"
local pickle = require "torch.pytorch.pickle"
local stored = require "torch.stored"
local tensors = require "torch.pytorch.tensors"

local MAX_DEPTH = 200
local BASE_BUDGET, BUDGET_PER_BYTE = 1 << 20, 4

---@class torch.pytorch.Converter
---@field fetch torch.pytorch.Fetch
---@field fail torch.Fail
---@field storages table<string, torch.Tensor> the elements that have been fetched
---@field package budget integer
---@field package results table<pickle.Node, any>
---@field package open table<pickle.Node, integer> the depth of each node that is being converted
---@field package depth integer
---@field package object_depth integer of the innermost object of an unknown class
local Converter = {}
Converter.__index = Converter

---A pickle can name one value many times over, so work is limited in proportion to its size.
---@param cost integer roughly the items or bytes made
function Converter:spend(cost)
  self.budget = self.budget - cost
  if self.budget < 0 then self.fail("its pickle repeats itself to an absurd size") end
end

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
  self:spend(1)
  if type(node) ~= "table" then return node end
  if node.kind == "none" or node.kind == "name" then return node.name end
  if self.results[node] ~= nil then return self.results[node] end
  if self.open[node] then -- Objects often know their parents, as configurations do. That link is left out.
    return self.open[node] > self.object_depth and self.fail("it holds a list or dictionary that holds itself") or nil
  end
  if self.depth == MAX_DEPTH then self.fail("it is nested over %d deep", MAX_DEPTH) end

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
---@param size integer the pickle's, in bytes
---@param fetch torch.pytorch.Fetch
---@param fail torch.Fail
---@return any
return function(root, size, fetch, fail)
  local converter = setmetatable({ fetch = fetch, fail = fail, storages = {}, results = {}, open = {} }, Converter)
  converter.budget, converter.depth, converter.object_depth = BASE_BUDGET + BUDGET_PER_BYTE * size, 0, 0
  return converter:value(root)
end
