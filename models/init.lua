-- Image classifiers, by name or from a user's model file.
local catalog = require "models.catalog"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local torch = require "torch"

local models = {}

---@param ... table?
---@return table # a new table with the fields of all, the later ones winning
local function merged(...)
  local all = {}
  for i = 1, select("#", ...) do
    for key, value in pairs(select(i, ...) or {}) do
      all[key] = value
    end
  end
  return all
end

---The names of the built-in classifiers.
---@return string[]
function models.names()
  local names = {}
  for i, entry in ipairs(catalog) do
    names[i] = entry[1]
  end
  return names
end

---Whether `arch` is the path of a model file, which `classifier` and `describe` would run.
---@param arch string
---@return boolean
function models.isFile(arch) return type(arch) == "string" and (arch:find "%.lua$" or arch:find "/") ~= nil end

---@param arch string
---@return models.Family
---@return models.Options?
local function look_up(arch)
  for _, entry in ipairs(catalog) do
    if entry[1] == arch then return entry[2], entry[3] end
  end
  return mistake.raise("no architecture is named '%s'; give the path of a .lua model file, or one of %s", arch,
    table.concat(models.names(), ", "))
end

---@param path string
---@param options models.Options
---@return nn.Module
local function build_from_file(path, options)
  local chunk, problem = loadfile(path, "t")
  if not chunk then return mistake.raise("the model file '%s' does not load: %s", path, problem) end
  local build = chunk()
  if type(build) ~= "function" then
    mistake.raise("the model file '%s' must return a function from options to a module, not a %s", path, type(build))
  end
  local model = build(options)
  if not torch.isTypeOf(model, "nn.Module") then
    mistake.raise("the function in the model file '%s' must return a module, not a %s", path, torch.type(model))
  end
  return model
end

---Images N x 3 x H x W to logits N x classes. In training, a model with side heads gives a list, its own logits first.
---@param arch string one of `names()`, or the path of a file that returns a function from options to a module
---@param options models.Options?
---@return nn.Module
function models.classifier(arch, options)
  if models.isFile(arch) then return build_from_file(arch, merged({ classes = 1000 }, options)) end
  local family, member = look_up(arch)
  return family.build(merged(member, options))
end

---The layers whose shapes change with the number of classes.
---@param path string
---@param options models.Options?
---@return string[]
local function find_head(path, options)
  local generator = torch.getRNGState()
  local two = build_from_file(path, merged(options, { classes = 2 })):state()
  local three = build_from_file(path, merged(options, { classes = 3 })):state()
  torch.setRNGState(generator)
  local prefixes = {}
  for name, tensor in pairs(three) do
    if not (two[name] and two[name]:isSameSizeAs(tensor)) then prefixes[name:match "^.*%." or name] = true end
  end
  return nested.keys(prefixes)
end

---@class models.Description
---@field head string[] how the keys of the layers that depend on the classes begin, such as "fc."
---@field size integer the usual side of an input
---@field smallest integer the smallest side that it can evaluate
---@field smallest_training integer and train on
---@field aux_weights number[] the weight in the loss of each output after the first
---@field pretrained string? where torchvision's ImageNet weights are
---@field pretrained_options models.Options those that torchvision's weights were trained with

---What a recipe needs to know of an architecture.
---@param arch string
---@param options models.Options? those for `classifier`
---@return models.Description
function models.describe(arch, options)
  local family = models.isFile(arch) and { head = find_head(arch, options) } or look_up(arch)
  local has_side_heads = not options or options.aux_logits ~= false
  local is_full_width = not options or (options.width or 1) == 1
  return {
    head = merged(family.head),
    size = family.size or 224,
    smallest = family.smallest or 1,
    smallest_training = has_side_heads and family.smallest_training or family.smallest or 1,
    aux_weights = merged(has_side_heads and family.aux_weights or nil),
    pretrained = family.on_hub and is_full_width and ("hf:timm/%s.tv_in1k"):format(arch) or nil,
    pretrained_options = merged(family.pretrained_options),
  }
end

return models
