-- Modules and other objects as plain data, and back: a list of nodes that refer to one another by place, so that
-- ties and cycles survive. An object is its class's name and its fields, never its code.
local Sizes = require "torch.sizes"
local interrupt = require "nnlua.interrupt"
local members = require "nn.members"
local mistake = require "nnlua.mistake"
local nn = require "nn"
local nn_core = require "nn.core"
local torch = require "torch"
local views = require "nn.views"

local objects = {}

---@class torch.Node
---@field tensor torch.Tensor?
---@field parameter boolean?
---@field frozen boolean?
---@field owner integer? in place of a tensor, the place of the parameter that this one views
---@field layout nn.TieLayout? and how
---@field class string?
---@field keys any[]? each a scalar, or the `{place}` of a node
---@field values any[]?
---@field traits nn.Traits? a module's
---@field opaque any what is neither data nor an object, such as a function

local IS_SCALAR = { number = true, string = true, boolean = true }

---@param value any
---@return any[]? keys nil unless it is a table or an object of a class that can be named
---@return nn.Traits?
local function keys_of(value)
  if nn_core.isModule(value) then return members.describe(value) end
  local class = getmetatable(value)
  local is_known = class == nil or class == Sizes or class == torch.getmetatable(torch.type(value))
  return type(value) == "table" and is_known and torch.keys(value) or nil
end

---A scratch value of an old forward may be beyond computing again, and nothing needs it. A failure that says
---nothing of the tensor must not empty it.
---@param tensor torch.Tensor
local function readable(tensor)
  local is_readable, problem = pcall(tensor.detach, tensor)
  if is_readable then return tensor end
  if type(problem) ~= "string" or mistake.isLackOfMemory(problem) or interrupt.is(problem) then error(problem, 0) end
  return torch.empty(tensor:dtype(), 0)
end

---@param root any
---@param take_opaque fun(value: any, key: any, owner: string) may refuse it
---@return torch.Node[] nodes the root's first
---@return any[] originals
function objects.pack(root, take_opaque)
  local nodes, originals, places, parameters = {}, {}, {}, {}
  local function refer(value, key, owner)
    if IS_SCALAR[type(value)] then return value end
    if not places[value] then
      local place = #nodes + 1
      nodes[place], originals[place], places[value] = {}, value, place
      if not torch.isTensor(value) and not keys_of(value) then take_opaque(value, key, owner) end
    end
    return { places[value] }
  end

  refer(root, "", "")
  for place, node in ipairs(nodes) do -- which grows meanwhile
    local value = originals[place]
    local keys, traits = keys_of(value)
    if torch.isTensor(value) then
      node.tensor, node.parameter = readable(value), nn.isParameter(value) or nil
      node.frozen = node.parameter and value:isFrozen() or nil
      parameters[#parameters + 1] = node.parameter and value
    elseif keys then
      node.class, node.traits, node.keys, node.values = torch.typename(value), traits, {}, {}
      for i, key in ipairs(keys) do
        node.keys[i], node.values[i] = refer(key, "a key", torch.type(value)), refer(value[key], key, torch.type(value))
      end
    else
      node.opaque = value
    end
  end
  for parameter, tie in pairs(views.find(parameters)) do
    local node = nodes[places[parameter]]
    node.tensor, node.owner, node.layout = nil, places[tie.owner], tie.layout
  end
  return nodes, originals
end

---An object with no fields yet. Its class's `__init` does not run.
---@param name string
---@return any # nil if no such class is defined, or if it cannot be made from fields
function objects.blank(name)
  local class = name == Sizes.__typename and Sizes or torch.getmetatable(name)
  if not class then return nil end
  if class.__factory == members.newModule then return members.newModule(class) end
  return not class.__factory and setmetatable({}, class) or nil
end

---@param node torch.Node
---@param values any[] those of the nodes that own their elements
local function begin(node, values)
  if node.opaque then return node.opaque end
  if node.parameter then
    local tensor = node.owner and views.over(values[node.owner], node.layout) or node.tensor:contiguous()
    return nn_core.makeParameter(tensor):freeze(node.frozen or false)
  end
  if node.tensor then return node.tensor end
  if not node.class then return {} end
  return objects.blank(node.class)
    or error(("it holds a %q; define that class before loading it"):format(node.class:sub(1, 100)), 0)
end

---@param nodes torch.Node[]
---@return any[] values one for each node
function objects.unpack(nodes)
  local values = {}
  local function resolve(item) return type(item) == "table" and values[item[1]] or item end
  for place, node in ipairs(nodes) do values[place] = not node.owner and begin(node, values) end
  for place, node in ipairs(nodes) do values[place] = values[place] or begin(node, values) end
  for place, node in ipairs(nodes) do
    local object = values[place]
    local set = nn_core.isModule(object) and members.set or rawset
    for i, key in ipairs(node.keys or {}) do set(object, resolve(key), resolve(node.values[i])) end
    if node.traits then members.setTraits(object, node.traits) end
  end
  return values
end

return objects
