-- Makes nn's modules from the fields that Torch7 stored. The classes here keep Torch7's field names, so most need no
-- more than to lose their scratch tensors.
local define = require "nn.define"
local members = require "nn.members"
local nn = require "nn"
local nn_core = require "nn.core"
local objects = require "nn.objects"
local stored = require "torch.stored"
local torch = require "torch"

local modules = {}

local RENAMED = {
  ClippedReLU = "HardTanh", SpatialCrossEntropyCriterion = "CrossEntropyCriterion", DataParallelTable = "Sequential",
}
local FIRST = { "weight", "bias", "running_mean", "running_var", "num_batches_tracked" } -- in PyTorch's order
local KEPT = { -- what a built-in class has beside those, numbers, strings and booleans
  modules = true, childNames = true, criterions = true, steps = true, permutations = true, size = true, weights = true,
  kernel = true, connTable = true,
}
local NEVER_KEPT = { output = true, gradInput = true, gradWeight = true, gradBias = true, _type = true }

---What the modules of one file share.
---@class nn.Torch7File
---@field parameters table<string, torch.Tensor> so far, by the elements that they view
---@field spend torch.Spend

-- Keeps the weights and children of a class that is not defined within reach.
local Missing = torch.class("nn.Missing", "nn.Module", {})
function Missing:describe() return self.missing_class end
function Missing:updateOutput()
  torch.fail("the class %s is not defined; define it with torch.class before loading", stored.quote(self.missing_class))
end

---A module with no fields, for an object of this class.
---@param name string
---@return nn.Module? # nil unless the class is, or seems to be, a module's
function modules.blank(name)
  local library, short = name:match "^(%a*nn)%.(%w+)$" -- nn, cudnn, fbnn, inn
  local equal = library and "nn." .. (RENAMED[short] or short)
  local object = objects.blank(name) or equal and objects.blank(equal) or library and members.newModule(Missing)
  return nn_core.isModule(object) and object or nil
end

---A field that must be of a kind.
---@param holder any
---@param key string|integer
---@param kind "tensor"|"module"|"table"|"number"
---@param default any if it may be absent
---@return any
local function field(holder, key, kind, default)
  local value = type(holder) == "table" and holder[key] or default
  if (torch.isTensor(value) and "tensor" or nn_core.isModule(value) and "module" or type(value)) == kind then
    return value
  end
  error(("the field %s is not a %s"):format(key, kind), 0)
end

---A few bytes can describe a huge view, so a copy of one counts as work.
---@param tensor torch.Tensor
---@param file nn.Torch7File
---@return torch.Tensor
local function to_be_copied(tensor, file)
  file.spend(1, tensor:nElement())
  return tensor
end

---@param tensor torch.Tensor
---@param file nn.Torch7File
local function dense(tensor, file)
  return tensor:isContiguous() and tensor or to_be_copied(tensor, file):contiguous()
end

---What each class and those derived from it store in another form, or leave out.
---@type table<string, fun(fields: table, file: nn.Torch7File)>
local upgrade = {}

function upgrade.Container(fields) fields.childNames, fields.size = {}, nil end

function upgrade.SpatialConvolution(fields, file)
  fields.groups, fields.dilationW, fields.dilationH = fields.groups or 1, fields.dilationW or 1, fields.dilationH or 1
  fields.padW, fields.padH = fields.padW or fields.padding or 0, fields.padH or fields.padding or 0
  if field(fields, "weight", "tensor"):dim() ~= 4 then -- as SpatialConvolutionMM has it
    local height, width = field(fields, "kH", "number"), field(fields, "kW", "number")
    fields.weight = dense(fields.weight, file):view(field(fields, "nOutputPlane", "number"), -1, height, width)
  end
end
upgrade.SpatialFullConvolution = upgrade.SpatialConvolution

function upgrade.SpatialPooling(fields)
  fields.padW, fields.padH = fields.padW or 0, fields.padH or 0
  local mode = type(fields.mode) == "string" and fields.mode or ""
  fields.count_include_pad = fields.count_include_pad ~= false and not mode:find("EXCLUDE", 1, true)
  if fields.divide == false then error("pooling that sums is not supported", 0) end
end

function upgrade.BatchNormalization(fields, file)
  if not fields.running_var then -- the first version kept 1 / sqrt(variance + eps)
    local inverse = to_be_copied(field(fields, "running_std", "tensor"), file)
    fields.running_var = inverse ^ -2 - field(fields, "eps", "number")
  end
  fields.channels = field(fields, "running_mean", "tensor"):nElement()
  fields.num_batches_tracked = torch.tensor(0, "long")
  if fields.affine == false then fields.weight, fields.bias = nil, nil end
end

function upgrade.HardTanh(fields)
  fields.min_val, fields.max_val = fields.min_val or fields.ceiling and 0 or -1, fields.max_val or fields.ceiling or 1
end

function upgrade.Dropout(fields) fields.v2 = fields.v2 or false end
function upgrade.SoftPlus(fields) fields.beta = fields.beta or 1 end
function upgrade.SpatialUpSamplingBilinear(fields) fields.alignCorners = true end

function upgrade.MultiCriterion(fields, file)
  local count = #field(fields, "criterions", "table")
  file.spend(count)
  fields.weights = table.move(torch.isTensor(fields.weights) and fields.weights or field(fields, "weights", "table"),
    1, count, 1, {})
end

function upgrade.ClassNLLCriterion(fields)
  local settings = fields.nll and field(fields, "nll", "module") or fields -- CrossEntropyCriterion held one
  if field({ ignoreIndex = settings.ignoreIndex }, "ignoreIndex", "number", -100) > 0 then
    error("an ignoreIndex is not supported", 0)
  end
  fields.weights, fields.sizeAverage, fields.smoothing = settings.weights, settings.sizeAverage ~= false, 0
end

function upgrade.Copy(fields)
  fields.outtype, fields.updateOutput = fields.output and field(fields, "output", "tensor"):type(), nil
end

---nngraph lists its nodes in the order in which they run, each with its sources.
function upgrade.gModule(fields, file)
  local places = {}
  local function place_of(data) return places[data] or error("the graph is out of order", 0) end
  fields.modules, fields.steps = {}, {}
  for place, node in ipairs(field(fields, "forwardnodes", "table")) do
    local data, sources = field(node, "data", "table"), {}
    for i, source in ipairs(field(data, "mapindex", "table")) do sources[i] = place_of(source) end
    file.spend(1 + #sources)
    fields.modules[#fields.modules + 1] = data.module
    fields.steps[place] = { sources = #sources > 0 and sources or { 0 }, item = data.selectindex }
    fields.steps[place].module = data.module and #fields.modules
    places[data] = place
  end
  fields.steps[#fields.steps + 1] = { sources = { place_of(field(fields.outnode, "data", "table")) } }
end

---Torch7 ties two weights by giving them the same elements, and nnlua by making them one object. A transposed one stays
---a view.
---@param tensor torch.Tensor
---@param file nn.Torch7File
local function tied(tensor, file)
  if not (tensor:dim() == 2 and tensor:t():isContiguous()) then tensor = dense(tensor, file) end
  local sizes, strides = table.concat(tensor:size(), "x"), table.concat(tensor:stride(), " ")
  local key = ("%p %d %s %s"):format(nn_core.storageIdentity(tensor), tensor:storageOffset(), sizes, strides)
  file.parameters[key] = file.parameters[key] or tensor
  return file.parameters[key]
end

---@param module nn.Module
---@param name string the class in the file
---@param fields table
---@param file nn.Torch7File
---@return nn.Module # what stands for it
local function fill(module, name, fields, file)
  if name == "nn.DataParallelTable" then return field(fields.modules, 1, "module") end -- the others are its copies
  local is_built_in = define.builtIn[getmetatable(module)]
  for class, convert in pairs(upgrade) do
    if torch.isTypeOf(module, "nn." .. class) then convert(fields, file) end
  end
  if getmetatable(module) == Missing then fields.missing_class = name end
  if fields.forward or fields.updateOutput then error("the module runs code of its own, which is never done", 0) end

  local sample = fields.weight or fields.output
  local dtype = torch.isTensor(sample) and sample:dtype() == "double" and "double" or "float"
  members.setTraits(module, { buffers = {}, dtype = dtype, train = true, skipsGradInput = false })
  for _, key in ipairs(FIRST) do
    local value = fields[key]
    if torch.isTensor(value) and value:nElement() > 0 then module[key] = tied(value, file) end
    fields[key] = nil
  end
  for _, key in ipairs(torch.keys(fields)) do
    local value, kind = fields[key], type(fields[key])
    local is_kept = not is_built_in or KEPT[key] or kind ~= "table" and kind ~= "userdata"
    if is_kept and kind ~= "function" and not NEVER_KEPT[key] then module[key] = value end
  end
  for _, child in ipairs(torch.isTypeOf(module, nn.Container) and field(fields, "modules", "table") or {}) do
    file.spend(1)
    if not nn_core.isModule(child) then
      error(("a child is a %s; define that class before loading it"):format(stored.quote(torch.type(child))), 0)
    end
  end
  return module
end

---Gives a blank module the fields that Torch7 stored. What is wrong with them is raised as a reason.
---@param module nn.Module
---@param name string the class in the file
---@param fields table
---@param file nn.Torch7File
---@return nn.Module # what stands for it
function modules.fill(module, name, fields, file)
  local filled, result = pcall(fill, module, name, fields, file)
  if filled then return result end
  error(type(result) == "string" and ("in its %s, %s"):format(stored.quote(name), stored.reason(result)) or result, 0)
end

return modules
