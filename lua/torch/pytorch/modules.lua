-- A pickled nn.Module, as the table that its state_dict() would give.
local limits = require "sys.limits"
local order = require "torch.order"
local pickle = require "torch.pytorch.pickle"
local torch = require "torch"

local modules = {}

---The names and values in a dict or an OrderedDict, which stay as they are in the pickle.
---@param converter torch.pytorch.Converter
---@param node any
---@return table<string, any>
local function entries(converter, node)
  local found = {}
  local function add(name, value)
    converter.spend(1)
    if type(name) == "string" then order.put(found, name, value) end
  end
  if pickle.is(node, "object") then
    for _, pair in ipairs(pickle.is(node.arguments[1], "list") and node.arguments[1] or {}) do -- from Python 2
      if pickle.is(pair, "list") then add(pair[1], pair[2]) else add() end
    end
    node = node.dict
  end
  for i = 1, pickle.is(node, "dict") and #node or 0, 2 do add(node[i], node[i + 1]) end
  return found
end

---@param converter torch.pytorch.Converter
---@param node any
---@return table<string, any>? members its parameters and buffers, or nil if it is no module
---@return table<string, any> children
local function parts(converter, node)
  local attributes = pickle.is(node, "object") and entries(converter, node.state) or {}
  if not (attributes._parameters and attributes._modules) then return nil, {} end

  local members = {}
  for _, group in ipairs { entries(converter, attributes._parameters), entries(converter, attributes._buffers) } do
    for _, name in ipairs(order.keys(group)) do order.put(members, name, group[name]) end
  end
  local transient = converter:value(attributes._non_persistent_buffers_set)
  for _, name in ipairs(type(transient) == "table" and transient or {}) do
    converter.spend(1)
    if members[name] then members[name] = nil end
  end
  return members, entries(converter, attributes._modules)
end

---@param converter torch.pytorch.Converter
---@param node any
---@param prefix string
---@param state table<string, torch.Tensor>
---@param depth integer
---@return table<string, torch.Tensor>? state nil if the node is no module
local function collect(converter, node, prefix, state, depth)
  local members, children = parts(converter, node)
  if not members then return nil end
  if depth > limits.nesting then
    converter.fail("it holds a module that holds itself or is nested deeper than the limit of %d", limits.nesting)
  end
  for _, name in ipairs(order.keys(members)) do
    local value = converter:value(members[name])
    converter.spend(1, #prefix + #name)
    if torch.isTensor(value) then order.put(state, prefix .. name, value) end
  end
  for _, name in ipairs(order.keys(children)) do
    converter.spend(1, #prefix + #name)
    collect(converter, children[name], prefix .. name .. ".", state, depth + 1)
  end
  return state
end

---@param converter torch.pytorch.Converter
---@param node pickle.Node
---@return table<string, torch.Tensor>? nil if the node is no module
function modules.state(converter, node) return collect(converter, node, "", {}, 1) end

return modules
