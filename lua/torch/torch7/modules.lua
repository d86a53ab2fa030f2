-- Makes nn's modules from the fields that Torch7 stored. The classes here keep Torch7's field names, so most need no
-- more than to lose their scratch tensors.
local define = require "nn.define"
local members = require "nn.members"
local nn = require "nn"
local nn_core = require "nn.core"
local objects = require "torch.objects"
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

---Stands for every function in a file.
function modules.storedFunction() torch.fail "this function came from a Torch7 file, and stored code is never run" end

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

---What each class and those derived from it store in another form, or leave out.
---@type table<string, fun(fields: table)>
local upgrade = {}

function upgrade.Container(fields) fields.childNames, fields.size = {}, nil end

function upgrade.SpatialConvolution(fields)
  fields.groups, fields.dilationW, fields.dilationH = fields.groups or 1, fields.dilationW or 1, fields.dilationH or 1
  fields.padW, fields.padH = fields.padW or fields.padding or 0, fields.padH or fields.padding or 0
  if fields.weight:dim() ~= 4 then -- as SpatialConvolutionMM has it
    fields.weight = fields.weight:contiguous():view(fields.nOutputPlane, -1, fields.kH, fields.kW)
  end
end
upgrade.SpatialFullConvolution = upgrade.SpatialConvolution

function upgrade.SpatialPooling(fields)
  fields.padW, fields.padH = fields.padW or 0, fields.padH or 0
  fields.count_include_pad = fields.count_include_pad ~= false and not tostring(fields.mode):find "EXCLUDE"
  if fields.divide == false then error("it holds an average pooling that sums, which is not supported", 0) end
end

function upgrade.BatchNormalization(fields)
  -- The first version kept 1 / sqrt(variance + eps).
  fields.running_var = fields.running_var or fields.running_std ^ -2 - fields.eps
  fields.channels, fields.num_batches_tracked = fields.running_mean:nElement(), torch.tensor(0, "long")
  if fields.affine == false then fields.weight, fields.bias = nil, nil end
end

function upgrade.HardTanh(fields)
  fields.min_val, fields.max_val = fields.min_val or fields.ceiling and 0 or -1, fields.max_val or fields.ceiling or 1
end

function upgrade.Dropout(fields) fields.v2 = fields.v2 or false end
function upgrade.SoftPlus(fields) fields.beta = fields.beta or 1 end
function upgrade.SpatialUpSamplingBilinear(fields) fields.alignCorners = true end
function upgrade.MultiCriterion(fields) fields.weights = table.move(fields.weights, 1, #fields.criterions, 1, {}) end

function upgrade.ClassNLLCriterion(fields)
  local settings = fields.nll or fields -- CrossEntropyCriterion held one
  if (settings.ignoreIndex or -100) > 0 then
    error("it holds a criterion with an ignoreIndex, which is not supported", 0)
  end
  fields.weights, fields.sizeAverage, fields.smoothing = settings.weights, settings.sizeAverage ~= false, 0
end

function upgrade.Copy(fields)
  fields.outtype, fields.updateOutput = fields.output and fields.output:type(), nil
end

---nngraph lists its nodes in the order in which they run, each with its sources.
function upgrade.gModule(fields)
  local places = {}
  fields.modules, fields.steps = {}, {}
  for place, node in ipairs(fields.forwardnodes) do
    local data, sources = node.data, {}
    for i, source in ipairs(data.mapindex) do sources[i] = places[source] or error("its graph is out of order", 0) end
    fields.modules[#fields.modules + 1] = data.module
    fields.steps[place] = { sources = #sources > 0 and sources or { 0 }, item = data.selectindex }
    fields.steps[place].module = data.module and #fields.modules
    places[data] = place
  end
  fields.steps[#fields.steps + 1] = { sources = { places[fields.outnode.data] } }
end

---Torch7 ties two weights by giving them the same elements, and nnlua by making them one object. A transposed one stays
---a view.
---@param tensor torch.Tensor
---@param known table<string, torch.Tensor[]>
local function tied(tensor, known)
  if not (tensor:dim() == 2 and tensor:t():isContiguous()) then tensor = tensor:contiguous() end
  local key = tensor:storageOffset() .. " " .. table.concat(tensor:size(), "x")
  known[key] = known[key] or {}
  for _, other in ipairs(known[key]) do
    if other:isSetTo(tensor) then return other end
  end
  table.insert(known[key], tensor)
  return tensor
end

---@param module nn.Module
---@param name string the class in the file
---@param fields table
---@param parameters table the file's so far
---@return nn.Module # what stands for it
function modules.fill(module, name, fields, parameters)
  if name == "nn.DataParallelTable" then return fields.modules[1] end -- the others are its copies
  local is_built_in = define.builtIn[getmetatable(module)]
  for class, convert in pairs(upgrade) do
    if torch.isTypeOf(module, "nn." .. class) then convert(fields) end
  end
  if getmetatable(module) == Missing then fields.missing_class = name end
  if fields.forward or fields.updateOutput then
    error(("its %s runs code of its own, and stored code is never run"):format(stored.quote(name)), 0)
  end

  local sample = fields.weight or fields.output
  local dtype = torch.isTensor(sample) and sample:dtype() == "double" and "double" or "float"
  members.setTraits(module, { buffers = {}, dtype = dtype, train = true, skipsGradInput = false })
  for _, key in ipairs(FIRST) do
    local value = fields[key]
    if torch.isTensor(value) and value:nElement() > 0 then module[key] = tied(value, parameters) end
    fields[key] = nil
  end
  for _, key in ipairs(torch.keys(fields)) do
    local value, kind = fields[key], type(fields[key])
    local is_kept = not is_built_in or KEPT[key] or kind ~= "table" and kind ~= "userdata"
    if is_kept and kind ~= "function" and not NEVER_KEPT[key] then module[key] = value end
  end
  for _, child in ipairs(torch.isTypeOf(module, nn.Container) and module.modules or {}) do
    if not nn_core.isModule(child) then
      error(("it holds a %s; define that class before loading it"):format(stored.quote(torch.type(child))), 0)
    end
  end
  return module
end

return modules
