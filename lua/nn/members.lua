-- A module's fields, and which of them are its children, parameters and buffers.
local core = require "nn.core"
local nested = require "nn.nested"
local torch = require "torch"

local members = {}

-- Keys in a module's table of fields that no field can have.
local NAMES, BUFFERS, MADE_IN_FORWARD, FLOAT_TYPE = {}, {}, {}, {}

local GRADIENT_OF = { gradWeight = "weight", gradBias = "bias" }
local GRADIENT_NAME = { weight = "gradWeight", bias = "gradBias" }
local NEVER_MEMBERS = { output = true, gradInput = true, gradWeight = true, gradBias = true }

---The modules that are running, outermost first. What they assign meanwhile is scratch, and no buffer.
---@type nn.Module[]
members.running = {}

---@param class table
---@return nn.Module
function members.newModule(class)
  local module = core.newModule(class)
  local fields = core.fields(module)
  fields[NAMES], fields[BUFFERS], fields[MADE_IN_FORWARD] = {}, {}, core.isRecording()
  fields.train, fields.output, fields.gradInput = true, torch.Tensor(), torch.Tensor()
  return module
end

---Gives the module an empty `output`, so that filling it in place, as Torch7 teaches, spoils no earlier result.
---@param module nn.Module
---@param dtype torch.dtype? its type from now on
function members.renewOutput(module, dtype)
  local fields = core.fields(module)
  fields[FLOAT_TYPE] = dtype or fields[FLOAT_TYPE] or "float"
  fields.output = nested.map(fields.output, function() return torch.empty(fields[FLOAT_TYPE], 0) end)
end

---@param module nn.Module
---@param key any
---@return any
function members.get(module, key)
  local fields = core.fields(module)
  local owner = GRADIENT_OF[key] and fields[GRADIENT_OF[key]]
  if core.isParameter(owner) then return core.gradient(owner) end
  if fields[key] ~= nil then return fields[key] end
  return getmetatable(module)[key]
end

---As in Torch7, `weight` is a parameter, and a `gradWeight` assigned before or after it is its gradient.
---@param fields table
---@param name string
local function pair_with_gradient(fields, name)
  local value, gradient = fields[name], fields[GRADIENT_NAME[name]]
  if not torch.isTensor(value) or core.isRecording() then return end
  core.makeParameter(value)
  if gradient then core.setGradient(value, gradient) end
  fields[GRADIENT_NAME[name]] = nil
end

---@param module nn.Module
---@param key any
---@param value any
function members.set(module, key, value)
  local fields = core.fields(module)
  fields[key] = value
  if GRADIENT_NAME[key] or GRADIENT_OF[key] then pair_with_gradient(fields, GRADIENT_OF[key] or key) end
  if type(key) ~= "string" or NEVER_MEMBERS[key] then return end

  local names = fields[NAMES]
  if not names[key] then names[#names + 1], names[key] = key, true end
  if #members.running == 0 then fields[BUFFERS][key] = torch.isTensor(value) and not key:find "^_" end
end

---@alias nn.Member {name: string, value: any, kind: "child"|"parameter"|"buffer"}

---A plain table is searched too: `self.blocks = {a, b}` gives blocks.0 and blocks.1.
---@param list nn.Member[]
---@param name string
---@param value any
---@param seen table
local function add_member(list, name, value, seen)
  if type(value) == "userdata" and torch.isTypeOf(value, "nn.Module") then
    list[#list + 1] = { name = name, value = value, kind = "child" }
  elseif core.isParameter(value) then
    list[#list + 1] = { name = name, value = value, kind = "parameter" }
  elseif nested.isPlainTable(value) and not seen[value] then
    seen[value] = true
    for _, key in ipairs(nested.keys(value)) do
      add_member(list, ("%s.%s"):format(name, math.type(key) == "integer" and key - 1 or key), value[key], seen)
    end
  end
end

---A module's own members, in order of assignment. Those in `modules` go by their place, or the name given to `add`.
---@param module nn.Module
---@return nn.Member[]
function members.of(module)
  local fields, list = core.fields(module), {}
  if fields[MADE_IN_FORWARD] and fields.weight and not core.isRecording() then
    torch.fail("an %s that was made inside forward cannot be trained or saved; make it in __init", torch.type(module))
  end
  for _, name in ipairs(fields[NAMES]) do
    local value = fields[name]
    if name == "modules" and type(value) == "table" then
      for i, child in ipairs(value) do
        add_member(list, (fields.childNames or {})[i] or tostring(i - 1), child, {})
      end
    elseif fields[BUFFERS][name] and torch.isTensor(value) and not core.isParameter(value) then
      list[#list + 1] = { name = name, value = value, kind = "buffer" }
    else
      add_member(list, name, value, {})
    end
  end
  return list
end

---Every member at any depth, under its dotted name, parents before children. A shared one appears under each name.
---@param module nn.Module
---@return nn.Member[]
function members.all(module)
  local list, ancestors = {}, {}
  local function visit(parent, prefix)
    ancestors[parent] = true
    for _, member in ipairs(members.of(parent)) do
      if not ancestors[member.value] then
        member.name = prefix .. member.name
        list[#list + 1] = member
        if member.kind == "child" then visit(member.value, member.name .. ".") end
      end
    end
    ancestors[parent] = nil
  end
  visit(module, "")
  return list
end

return members
