-- Checks of the objects that a file describes, which need not be what `torch.save` wrote. Each raises a reason.
local core = require "nn.core"
local limits = require "sys.limits"
local nested = require "nn.nested"
local objects = require "nn.objects"
local stored = require "torch.stored"
local torch = require "torch"

local untrusted = {}

local NEVER_STORED = { gradInput = true, gradWeight = true, gradBias = true, output = true }
local USUAL_NAME_BYTES = 1024

local is_table = nested.isPlainTable

---@param nodes table
---@param item any
---@return boolean # whether it is a scalar that can be a key, or refers to a node
local function is_item(nodes, item)
  if type(item) ~= "table" then return type(item) ~= "userdata" and item ~= nil end
  return math.type(item[1]) == "integer" and item[1] >= 1 and item[1] <= #nodes
end

---@param nodes table
---@param node table
---@return boolean
local function is_tie(nodes, node)
  local owner, layout = nodes[node.owner], node.layout
  if not (is_item(nodes, { node.owner }) and is_table(owner) and owner.parameter and not owner.owner) then
    return false
  end
  if not (is_table(layout) and is_table(layout.sizes) and is_table(layout.strides)) then return false end
  local count = torch.isTensor(owner.tensor) and math.type(layout.offset) == "integer" and stored.count(layout.sizes)
  return count and count <= math.max(owner.tensor:nElement(), limits.repeatedElements) or false
end

---@param nodes table
---@param node table
---@return boolean
local function has_fields(nodes, node)
  local traits = node.traits
  if not (is_table(node.keys) and is_table(node.values) and type(node.class or "") == "string") then return false end
  if traits and not (is_table(traits) and is_table(traits.buffers) and stored.ENCODINGS[traits.dtype]) then
    return false
  end
  local blank = not node.class and {} or objects.blank(node.class) -- `unpack` names a class that is not defined
  if blank and core.isModule(blank) == not traits then return false end
  for i, key in ipairs(node.keys) do
    if not (is_item(nodes, key) and key == key and is_item(nodes, node.values[i])) then return false end
    if traits and (type(key) ~= "string" or NEVER_STORED[key]) then return false end
  end
  return true
end

---@param nodes table
---@param node any
---@return boolean
local function is_node(nodes, node)
  if not is_table(node) or node.opaque then return false end
  if not (node.tensor or node.parameter or node.owner) then return has_fields(nodes, node) end
  if node.keys or node.traits or type(node.frozen or false) ~= "boolean" then return false end
  if node.owner then return node.parameter and is_tie(nodes, node) end
  return torch.isTensor(node.tensor)
end

---Refuses what `objects.unpack` cannot be given.
---@param nodes any
function untrusted.checkNodes(nodes)
  if not is_table(nodes) or not nodes[1] then error("its list of objects is damaged", 0) end
  for place = 1, #nodes do
    if not is_node(nodes, nodes[place]) then error(("its object %d is damaged"):format(place), 0) end
  end
end

---@param module nn.Module
---@param fields table
local function check_fields(module, fields)
  local names = fields.childNames or {}
  local is_sound = is_table(names) and (fields.parameters == nil or type(fields.parameters) == "function")
    and (is_table(fields.modules) or not torch.isTypeOf(module, "nn.Container"))
  for _, name in pairs(is_sound and names or {}) do is_sound = is_sound and type(name) == "string" end
  if not is_sound then error(("its %s is damaged"):format(stored.quote(torch.type(module))), 0) end
end

---A model's `state()`. That lists a module under every name that it has, and a few that share their children can have
---more names than there is memory, so the same ways are first walked with a limit.
---@param model nn.Module
---@return table<string, torch.Tensor>
function untrusted.state(model)
  local ancestors, known, spend = {}, {}, stored.budget(0, 0, function(...) error(string.format(...), 0) end)
  ---@param seen table? the plain tables within one field of a module
  local function visit(value, depth, name_bytes, seen)
    local is_module = core.isModule(value)
    if not (is_module or is_table(value)) or ancestors[value] or seen and seen[value] and not is_module then return end
    if depth > limits.nesting then error(stored.TOO_DEEP, 0) end
    local fields, cost = is_module and core.fields(value) or value, known[value] and 1 or 0
    local marks = is_module and ancestors or seen
    if is_module then check_fields(value, fields) end
    marks[value], known[value] = true, true
    for key, item in pairs(fields) do
      local bytes = name_bytes + (type(key) == "string" and #key or 1) + 1
      spend(cost, math.max(bytes - USUAL_NAME_BYTES, 0))
      if not is_module then
        visit(item, depth + 1, bytes, seen)
      elseif type(key) == "string" then
        visit(item, depth + 1, bytes, {})
      end
    end
    ancestors[value] = nil
  end
  visit(model, 1, 0)
  return getmetatable(model).state(model)
end

return untrusted
