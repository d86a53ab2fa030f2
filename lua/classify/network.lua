-- The network that the settings describe, with the weights that it starts from.
local architecture = require "classify.architecture"
local dist = require "dist"
local freeze = require "classify.freeze"
local mistake = require "nnlua.mistake"
local models = require "models"
local train = require "train"
local transforms = require "classify.transforms"

local network = {}

local NEW_HEAD_SCALE = 0.01

---How many classes the head in a weights file scores.
---@param cfg table
---@param file train.Weights
---@return integer? nil if it has no head
local function outputs_in(cfg, file)
  local prefix = architecture.describe(cfg).head[1] or ""
  local name = train.weights.find(file, prefix .. "weight") and prefix .. "weight" or prefix
  local head = train.weights.find(file, name)
  local rows = head and head:dim() > 0 and head:size(1) > 0 and head:size(1) or nil
  local named = models.isFile(cfg.arch) and file.about.classes and #file.about.classes
  if not (named and head and rows) or named == rows then return named or rows end
  -- Either --num-classes added outputs, or this user's head is not a row for each class.
  local usual = models.classifier(cfg.arch, architecture.options(cfg, named)):state()[name]
  return usual and usual:isSameSizeAs(assert(head)) and named or rows
end

---@param run train.Run
---@param outputs integer
---@return nn.Module
local function build(run, outputs)
  local options, cfg, ranks = run.options, run.options.config, dist.world:size()
  for rank = 0, ranks - 1 do
    run.log:info("Initializing process rank %d with gpuid %d", rank, ranks == 1 and options.flags.device_id or rank)
  end
  local is_pretrained = cfg.pretrained ~= "none" and not options.flags.resume
  run.log:info(is_pretrained and "=> using pre-trained model '%s'" or "=> creating model '%s'", cfg.arch)
  local model = models.classifier(cfg.arch, architecture.options(cfg, outputs))
  local is_new = not (options.weights or options.checkpoint)
  if is_new and (cfg.arch == "mobilenet" or cfg.arch == "mobilenet_v1") then run.log:print(tostring(model)) end
  return model
end

---The network in the weights file, head and all.
---@param run train.Run
---@return nn.Module
---@return integer outputs
function network.trained(run)
  local cfg, file = run.options.config, assert(run.options.weights)
  local outputs = outputs_in(cfg, file)
  if not outputs then mistake.raise("%s has no head for %s; name its architecture with --arch", file.path, cfg.arch) end
  local model, resumed = build(run, outputs), run.options.flags.resume
  if resumed then run.log:info("=> loading checkpoint '%s'", file.path) end
  train.weights.load(model, file, run.log, { complete = true })
  local epoch = math.tointeger(file.extras.epoch or false)
  if resumed and epoch then run.log:info("=> loaded checkpoint '%s' (epoch %d)", file.path, epoch) end
  return model, outputs
end

---Loads all that is to be kept of a file. --pretrained never keeps its head, and --weights does if it fits the classes.
---@param run train.Run
---@param model nn.Module
---@param classes string[]
---@param outputs integer
local function fine_tune(run, model, classes, outputs)
  local cfg, file = run.options.config, assert(run.options.weights)
  local same_names = not file.about.classes or train.weights.hasClasses(file.about, classes)
  local keep_head = cfg.weights ~= "" and same_names and outputs_in(cfg, file) == outputs
  local is_head = architecture.headTest(cfg)
  train.weights.load(model, file, run.log, { skip = not keep_head and is_head or nil })
  if keep_head then return end
  run.log:notice("The head is replaced by a new one for %d classes", outputs)
  -- A short run could not unlearn a random head's guesses, and their gradients would harm the backbone.
  for name, tensor in pairs(cfg.finetune and model:state() or {}) do
    if is_head(name) and tensor:dtype() ~= "long" then tensor:mul(NEW_HEAD_SCALE) end
  end
end

---A network to train: new, fine-tuned, or the one in the original's checkpoint.
---@param run train.Run
---@param classes string[]
---@return nn.Module
---@return integer outputs
function network.fresh(run, classes)
  local options, cfg = run.options, run.options.config
  local model, outputs
  if options.adopted then -- the original has 1,000 outputs, whatever the data
    model, cfg.num_classes = network.trained(run)
  end
  outputs = cfg.num_classes > 0 and cfg.num_classes or #classes
  if outputs < #classes then mistake.raise("the data has %d classes, and the model only %d", #classes, outputs) end
  model = model or build(run, outputs)
  if options.weights and not options.adopted then fine_tune(run, model, classes, outputs) end
  freeze(run, model)
  return model, outputs
end

---@param run train.Run
---@param model nn.Module
---@param classes classify.Classes?
function network.export(run, model, classes)
  run:export(model, classes and table.move(classes, 1, #classes, 1, {}), transforms.signature(run.options.config))
end

return network
