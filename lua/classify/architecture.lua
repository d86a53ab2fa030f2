-- Which network a run has: from its settings, or from what another program's weights give away.
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local models = require "models"
local weights = require "train.weights"

local architecture = {}

---The architecture that another program's file names, inside or by how its own name begins.
---@param file train.Weights
---@return string?
function architecture.guess(file)
  if weights.find(file, "model.0.0.weight") then return "mobilenet" end -- the original's mobilenet_v2 too
  local stated, best = file.extras.arch, nil
  local label = file.path:match("([^/]+)/model%.safetensors$") or file.path:match("[^/]*$")
  for _, name in ipairs(models.names()) do
    if name == stated then return name end
    if label:find("^" .. name .. "%f[%W]") and #name > #(best or "") then best = name end
  end
  return best
end

---What `models.classifier` is given. Defaults are left out, since a user's model may not know the option.
---@param cfg table
---@param classes integer?
---@return models.Options
function architecture.options(cfg, classes)
  local options = { classes = classes, width = cfg.width ~= 1 and cfg.width or nil }
  options.transform_input = cfg.transform_input or nil
  if not cfg.aux_logits then options.aux_logits = false end
  return options
end

---@param cfg table
---@return models.Description
function architecture.describe(cfg) return models.describe(cfg.arch, architecture.options(cfg)) end

---@param cfg table
---@return fun(name: string): boolean # whether a parameter is of a layer that depends on the classes
function architecture.headTest(cfg)
  local prefixes = architecture.describe(cfg).head
  return function(name)
    for _, prefix in ipairs(prefixes) do
      if name:sub(1, #prefix) == prefix then return true end
    end
    return false
  end
end

---Weights must not be able to run code by naming a model file. They may name only the very file that made them,
---unchanged since, which they prove by its inode and time of change.
---@param options train.Options
local function check_model_file(options)
  local cfg = options.config
  local status = models.isFile(cfg.arch) and lfs.attributes(cfg.arch)
  local stamp = status and ("%d@%d"):format(status.ino, status.change) or ""
  if models.isFile(cfg.arch) and not options.given.arch and (stamp == "" or stamp ~= cfg.arch_stamp) then
    mistake.raise("%s was made with the model file %s, which is not here as it was then; name it with --arch FILE",
      (options.checkpoint or options.weights).path, cfg.arch)
  end
  cfg.arch_stamp = stamp
end

---No state dict says whether it has side heads on purpose, or whether it was trained on rescaled inputs. Those that
---torchvision publishes were, and the original's checkpoints were not.
---@param options train.Options
---@param file train.Weights another program's
local function fit_to_foreign(options, file)
  local cfg, given, description = options.config, options.given, models.describe(options.config.arch)
  if not (given.arch or architecture.guess(file)) then
    mistake.raise("%s does not say which model it is of; name that with --arch", file.path)
  end
  if given.aux_logits == nil and description.aux_weights[1] then
    cfg.aux_logits = weights.find(file, description.head[2] .. "weight") ~= nil
  end
  local is_published = file.extras.epoch == nil
  if given.transform_input == nil and description.pretrained_options.transform_input and is_published then
    cfg.transform_input = true
    options:notice("Inputs are rescaled as torchvision's weights need; transform_input no stops that")
  end
end

---Completes the settings of the architecture and its input, and refuses those that do not go together.
---@param options train.Options
function architecture.settle(options)
  local cfg, resumed, file = options.config, options.checkpoint, options.weights
  local old = resumed and resumed.about.settings.arch or cfg.arch
  if old ~= cfg.arch and not (models.isFile(old) and models.isFile(cfg.arch)) then
    local problem = "arch is %s in %s and cannot become %s on resuming; start a new run from it with --weights"
    mistake.raise(problem, old, assert(resumed).path, cfg.arch)
  end
  check_model_file(options)
  if file and not file.about.kind and not models.isFile(cfg.arch) then fit_to_foreign(options, file) end

  local description = architecture.describe(cfg)
  if cfg.input_size == 0 then cfg.input_size = description.size end
  local smallest = options.training and description.smallest_training or description.smallest
  if cfg.input_size < smallest then
    local remedy = smallest > description.smallest and "; aux_logits no drops the side heads that need so much" or ""
    mistake.raise("--input-size %d is too small for %s, which needs %d%s", cfg.input_size, cfg.arch, smallest, remedy)
  end
end

return architecture
