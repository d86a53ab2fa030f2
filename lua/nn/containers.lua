-- Modules that hold other modules, and those that combine a table of tensors.
local core = require "nn.core"
local define = require "nn.define"
local nested = require "nn.nested"
local torch = require "torch"

---A module with children, in order. A named child is also a field.
---@class nn.Container: nn.Module
---@field modules nn.Module[]
local Container = define.class "Container"

function Container:__init()
  self.modules, self.childNames = {}, {}
end

local module_index = Container.__index

---A named child is also a field.
function Container.__index(self, key)
  local value = module_index(self, key)
  if value ~= nil then return value end
  for i, name in pairs(module_index(self, "childNames") or {}) do
    if name == key then return self.modules[i] end
  end
end

local module_newindex = Container.__newindex

---Assigning to a named child replaces it.
function Container.__newindex(self, key, value)
  for i, name in pairs(module_index(self, "childNames") or {}) do
    if name == key and torch.isTypeOf(value, "nn.Module") then
      self.modules[i] = value
      return
    end
  end
  module_newindex(self, key, value)
end

---Appends a child. Without a name, its key in `state` is its place, from 0.
---@param name string|nn.Module
---@param module nn.Module?
---@return self
function Container:add(name, module)
  if type(name) ~= "string" then return self:insert(name, #self.modules + 1) end
  if self[name] ~= nil then torch.fail("there is already a child, field or method named '%s'", name) end
  self:insert(module, #self.modules + 1).childNames[#self.modules] = name
  return self
end

---Puts a child at a place, moving the later ones along.
---@param module any
---@param place integer? the end
---@return self
function Container:insert(module, place)
  if not torch.isTypeOf(module, "nn.Module") then
    local class = type(module) == "table" and rawget(module, "__name")
    if class then torch.fail("a container holds modules, not their classes: write %s(...)", class) end
    torch.fail("a container holds modules, not a " .. torch.type(module))
  end
  place = place or #self.modules + 1
  table.insert(self.modules, place, module)
  table.move(self.childNames, place, #self.modules - 1, place + 1)[place] = nil
  return self
end

---Takes a child out, and returns it.
---@param place integer? the last
---@return nn.Module
function Container:remove(place)
  place = place or #self.modules
  local module = table.remove(self.modules, place)
  table.move(self.childNames, place + 1, #self.modules + 2, place)
  return module
end

---A child.
---@param key integer|string a place, from 1, or a name
---@return nn.Module
function Container:get(key) return type(key) == "string" and self[key] or self.modules[key] end

---The number of children.
---@return integer
function Container:size() return #self.modules end

---Feeds each child the output of the one before.
---@class nn.Sequential: nn.Container
local Sequential = define.class("Sequential", "Container")

function Sequential:updateOutput(input)
  for _, module in ipairs(self.modules) do
    input = module:forward(input)
  end
  return input
end

---Feeds every child the same input, and gives a table of their outputs.
---@class nn.ConcatTable: nn.Container
local ConcatTable = define.class("ConcatTable", "Container")

function ConcatTable:updateOutput(input)
  local outputs = {}
  for i, module in ipairs(self.modules) do
    outputs[i] = module:forward(input)
  end
  return outputs
end

---The same, with the outputs joined along a dimension.
---@class nn.Concat: nn.ConcatTable
local Concat = define.class("Concat", "ConcatTable")

---@param dim integer
function Concat:__init(dim)
  Container.__init(self)
  self.dimension = dim
end

function Concat:updateOutput(input) return torch.cat(ConcatTable.updateOutput(self, input), self.dimension) end

---Keeps none of a module's activations: backward computes them again from its input. It adds nothing to any name.
---@class nn.Checkpoint: nn.Module
---@field module nn.Module
local Checkpoint = define.class "Checkpoint"
Checkpoint.__transparent = true

---@param module nn.Module
function Checkpoint:__init(module)
  if not core.isModule(module) or torch.isTypeOf(module, "nn.Criterion") then
    torch.fail("nn.Checkpoint takes a module, not a " .. torch.type(module))
  end
  self.module = module
end

function Checkpoint:updateOutput(input)
  local first_node = core.nodeCount()
  local output = self.module:forward(input)
  if core.isRecording() then core.recompute(first_node, nested.flatten(output)) end
  return output
end

---Feeds each child its own item of the input.
---@class nn.ParallelTable: nn.Container
local ParallelTable = define.class("ParallelTable", "Container")

function ParallelTable:updateOutput(input)
  local outputs = {}
  for i, module in ipairs(self.modules) do
    outputs[i] = module:forward(define.inputs(input)[i])
  end
  return outputs
end

---The first tensor of a table divided by the second.
---@class nn.CDivTable: nn.Module

---The largest of a table's tensors, element by element.
---@class nn.CMaxTable: nn.Module

---The smallest of a table's tensors, element by element.
---@class nn.CMinTable: nn.Module

---The sum of a table of tensors.
---@class nn.CAddTable: nn.Module

---The first of a table of tensors minus the others.
---@class nn.CSubTable: nn.Module

---The product of a table of tensors, element by element.
---@class nn.CMulTable: nn.Module

for name, combine in pairs {
  CAddTable = torch.add, CSubTable = torch.csub, CMulTable = torch.cmul, CDivTable = torch.cdiv,
  CMaxTable = torch.cmax, CMinTable = torch.cmin,
} do
  define.plain(name, function(input)
    local result = define.inputs(input)[1]
    for i = 2, #input do
      result = combine(result, input[i])
    end
    return result
  end)
end

---Joins a table of tensors along a dimension.
---@class nn.JoinTable: nn.Module
local JoinTable = define.class "JoinTable"

---@param dim integer
---@param sample_dims integer? if the inputs have one more dimension than this, `dim` does not count it
function JoinTable:__init(dim, sample_dims)
  self.dimension, self.nInputDims = dim, sample_dims
end

function JoinTable:updateOutput(input)
  return torch.cat(input, define.dimension(self.dimension, self.nInputDims, define.inputs(input)[1]))
end

---Picks one item of a table.
---@class nn.SelectTable: nn.Module
local SelectTable = define.class "SelectTable"

---@param index integer|string negative counts from the end
function SelectTable:__init(index) self.index = index end

function SelectTable:updateOutput(input)
  local index = self.index
  return define.inputs(input)[type(index) == "number" and index < 0 and #input + 1 + index or index]
end
