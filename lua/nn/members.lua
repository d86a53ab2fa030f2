-- A module's fields, and which of them are its children, parameters and buffers.
local core = require "nn.core"
local nested = require "nn.nested"
local nn = require "nn.namespace"
local torch = require "torch"
local torch_core = require "torch.core"

local members = {}

-- Keys in a module's table of fields that no field can have.
local NAMES, BUFFERS, MADE_IN_FORWARD, FLOAT_TYPE, OLD_OUTPUT = {}, {}, {}, {}, {}

local GRADIENT_OF = { gradWeight = "weight", gradBias = "bias" }
local GRADIENT_NAME = { weight = "gradWeight", bias = "gradBias" }
local FREEZES_IN_TORCH7 = { accGradParameters = true, parameters = true, updateParameters = true }
local NEVER_MEMBERS = { gradInput = true, gradWeight = true, gradBias = true }

---The modules that are running, outermost first.
---@type nn.Module[]
members.running = {}

---@param class table
---@return nn.Module
function members.newModule(class)
  local module = core.newModule(class)
  local fields = core.fields(module)
  fields[NAMES], fields[BUFFERS], fields[MADE_IN_FORWARD] = {}, {}, core.isRecording()
  fields[FLOAT_TYPE] = torch_core.default
  fields.train, fields.output, fields.gradInput = true, torch.Tensor(), torch.Tensor()
  return module
end

---Gives a module an empty `output`, so that filling it in place, as Torch7 teaches, spoils no earlier result. Few
---modules read it, so it is only made if one does.
---@param fields table the module's
---@param dtype torch.dtype? its type from now on
function members.renewOutput(fields, dtype)
  if dtype then fields[FLOAT_TYPE] = dtype end
  if fields.output ~= nil then fields[OLD_OUTPUT], fields.output = fields.output, nil end
end

---@param fields table a module's
---@param output any
function members.setOutput(fields, output)
  fields.output, fields[OLD_OUTPUT] = output, nil
end

---@param module nn.Module
---@param output any what its `updateOutput` returned
---@return any output
function members.checkedOutput(module, output)
  if output == nil then torch.fail(torch.type(module) .. ":updateOutput returned nothing") end
  return output
end

---The fields that are made when they are read.
---@type table<string, fun(module: nn.Module): any>
local computed = {}

function computed.output(module)
  local fields = core.fields(module)
  local function empty() return torch.empty(fields[FLOAT_TYPE], 0) end
  members.setOutput(fields, nested.map(fields[OLD_OUTPUT], empty))
  return fields.output
end

for gradient, name in pairs(GRADIENT_OF) do
  computed[gradient] = function(module)
    local owner = core.fields(module)[name]
    return core.isParameter(owner) and core.gradient(owner) or nil
  end
end

members.get = core.getter(computed)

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
  if key == "output" then return members.setOutput(fields, value) end
  if FREEZES_IN_TORCH7[key] and fields.weight and module.updateGradInput == nn.Module.updateGradInput then
    torch.fail("replacing %s would not stop this %s from learning; call its freeze()", key, torch.type(module))
  end
  fields[key] = value
  if GRADIENT_NAME[key] or GRADIENT_OF[key] then pair_with_gradient(fields, GRADIENT_OF[key] or key) end
  if type(key) ~= "string" or NEVER_MEMBERS[key] then return end

  local names = fields[NAMES]
  if not names[key] then names[#names + 1], names[key] = key, true end
  -- What a running module assigns is scratch, and no buffer.
  if core.isIdle() then fields[BUFFERS][key] = torch.isTensor(value) and not key:find "^_" end
end

---What a module is beside its fields.
---@alias nn.Traits {buffers: table<string, boolean>, dtype: torch.dtype, train: boolean, skipsGradInput: boolean}

local BELONGS_TO_A_RUN = { parallel = true, peers = true }

---What it takes to make another such module.
---@param module nn.Module
---@return string[] names of its fields, in order of assignment
---@return nn.Traits
function members.describe(module)
  local fields, names, buffers = core.fields(module), {}, {}
  for _, name in ipairs(fields[NAMES]) do
    if fields[name] ~= nil and not BELONGS_TO_A_RUN[name] then names[#names + 1] = name end
    buffers[name] = fields[BUFFERS][name] or nil
  end
  return names, {
    buffers = buffers, dtype = fields[FLOAT_TYPE], train = fields.train, skipsGradInput = not fields.gradInput,
  }
end

---@param module nn.Module
---@param traits nn.Traits
function members.setTraits(module, traits)
  local fields = core.fields(module)
  fields[BUFFERS], fields.train = traits.buffers, traits.train
  members.renewOutput(fields, traits.dtype)
  fields.gradInput = not traits.skipsGradInput and torch.empty(traits.dtype, 0) or nil
end

---Copies what `autocast`, `recompute` and their like have set, under keys that no field can have.
---@param module nn.Module
---@param from nn.Module
function members.copySwitches(module, from)
  for key, value in pairs(core.fields(from)) do
    local is_switch = type(value) == "boolean" or type(value) == "string"
    if type(key) == "table" and is_switch then core.fields(module)[key] = value end
  end
end

---@alias nn.Member {name: string, value: any, kind: "child"|"parameter"|"buffer"}

---A plain table is searched too: `self.blocks = {a, b}` gives blocks.0 and blocks.1.
---@param list nn.Member[]
---@param name string
---@param value any
---@param seen table?
local function add_member(list, name, value, seen)
  if core.isParameter(value) then
    list[#list + 1] = { name = name, value = value, kind = "parameter" }
  elseif core.isModule(value) then
    list[#list + 1] = { name = name, value = value, kind = "child" }
  elseif nested.isPlainTable(value) and not (seen and seen[value]) then
    seen = seen or {}
    seen[value] = true
    for _, key in ipairs(nested.keys(value)) do
      add_member(list, ("%s.%s"):format(name, math.type(key) == "integer" and key - 1 or key), value[key], seen)
    end
  end
end

---The tensors that a class's own `parameters` gives as gradients, by parameter.
---@type table<torch.Tensor, torch.Tensor>
local listed_gradients = setmetatable({}, { __mode = "k" })
local is_listing = false

---In Torch7 a class whose parameters have other names than weight and bias lists them in a `parameters` of its own.
---@param module nn.Module
local function adopt_listed(module)
  if is_listing or core.isRecording() then return end -- its list may start from its parent class's
  is_listing = true
  local listed, values, gradients = pcall(module.parameters, module)
  is_listing = false
  if not listed then error(values, 0) end
  for i, value in ipairs(values or {}) do
    if not core.gradient(core.makeParameter(value)):isSetTo(gradients[i]) then
      core.setGradient(value, gradients[i])
      listed_gradients[value] = gradients[i]
    end
  end
end

---Gives a parameter's gradient new elements.
---@param parameter torch.Tensor
---@param gradient torch.Tensor
function members.moveGradient(parameter, gradient)
  core.setGradient(parameter, gradient)
  if listed_gradients[parameter] then listed_gradients[parameter]:set(gradient) end
end

---A module's own members, in order of assignment. Those in `modules` go by their place, or the name given to `add`.
---@param module nn.Module
---@return nn.Member[]
function members.of(module)
  local fields, list = core.fields(module), {}
  if fields[MADE_IN_FORWARD] and fields.weight and not core.isRecording() then
    torch.fail("an %s that was made inside forward cannot be trained or saved; make it in __init", torch.type(module))
  end
  if module.parameters ~= nn.Module.parameters then adopt_listed(module) end
  local names, buffers = fields[NAMES], fields[BUFFERS]
  for place = 1, #names do
    local name = names[place]
    local value = fields[name]
    local kind = type(value)
    if name == "modules" and kind == "table" then
      for i, child in ipairs(value) do
        add_member(list, (fields.childNames or {})[i] or tostring(i - 1), child)
      end
    elseif buffers[name] and torch.isTensor(value) and not core.isParameter(value) then
      list[#list + 1] = { name = name, value = value, kind = "buffer" }
    elseif kind == "userdata" or kind == "table" and name ~= "childNames" then
      add_member(list, name, value)
    end
  end
  return list
end

---Every member at any depth, under its dotted name, parents before children. A shared one appears under each name.
---The child of a class that is `__transparent` stands in its parent's place.
---@param module nn.Module
---@return nn.Member[]
function members.all(module)
  local list, ancestors = {}, {}
  local function visit(parent, prefix)
    ancestors[parent] = true
    for _, member in ipairs(members.of(parent)) do
      if not ancestors[member.value] then
        local stands_in = member.kind == "child" and parent.__transparent
        member.name = stands_in and prefix ~= "" and prefix:sub(1, -2) or prefix .. member.name
        list[#list + 1] = member
        if member.kind == "child" then visit(member.value, stands_in and prefix or member.name .. ".") end
      end
    end
    ancestors[parent] = nil
  end
  visit(module, "")
  return list
end

return members
