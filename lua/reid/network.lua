-- The network that the settings describe, with the weights that it starts from.
local mistake = require "nnlua.mistake"
local reid_model = require "models.reid"
local weights = require "train.weights"

local network = {}

local HEAD = "^classifier%."

---Where timm publishes the ImageNet weights that the original starts from.
local IMAGENET = {
  resnet18 = "hf:timm/resnet18.tv_in1k",
  resnet34 = "hf:timm/resnet34.tv_in1k",
  resnet50 = "hf:timm/resnet50.tv_in1k",
  resnet101 = "hf:timm/resnet101.tv_in1k",
  resnet152 = "hf:timm/resnet152.tv_in1k",
  se_resnet50 = "hf:timm/legacy_seresnet50.in1k",
  se_resnet101 = "hf:timm/legacy_seresnet101.in1k",
  se_resnet152 = "hf:timm/legacy_seresnet152.in1k",
  se_resnext50 = "hf:timm/legacy_seresnext50_32x4d.in1k",
  se_resnext101 = "hf:timm/legacy_seresnext101_32x4d.in1k",
  senet154 = "hf:timm/legacy_senet154.in1k",
  tiny = "none",
}

---@param cfg table
---@param classes integer
---@return reid.Baseline
local function build(cfg, classes)
  return reid_model {
    classes = classes,
    backbone = cfg.MODEL.NAME,
    last_stride = cfg.MODEL.LAST_STRIDE,
    stem_relu = cfg.MODEL.STEM_RELU,
    neck = cfg.MODEL.NECK,
    neck_feat = cfg.TEST.NECK_FEAT,
  }
end

---@param cfg table
---@return string
function network.backboneSource(cfg)
  local path = cfg.MODEL.PRETRAIN_PATH
  if path == "" and cfg.synthetic then return "none" end -- timing needs no download
  if path ~= "" and path ~= "default" then return path end
  local problem = "%s has no ImageNet weights to download; give --pretrained FILE, hf:OWNER/NAME or none"
  return IMAGENET[cfg.MODEL.NAME] or mistake.raise(problem, cfg.MODEL.NAME)
end

---A network to train: the original's to resume, one fine-tuned from whole-model weights, or one with a pretrained
---backbone.
---@param run train.Run
---@param classes string[]
---@return reid.Baseline
function network.fresh(run, classes)
  local options = run.options
  local model, file = build(options.config, #classes), options.weights
  if file and options.adopted then
    weights.load(model, file, run.log, { complete = true })
  elseif file then
    if options.flags.pretrained then run.log:notice("--pretrained is ignored: %s has a backbone", file.path) end
    -- The original's TEST.WEIGHT always starts a new classifier.
    local keep_head = options.flags.weights and weights.hasClasses(file.about, classes)
    if not keep_head then run.log:notice("The classifier is replaced by a new one for %d identities", #classes) end
    weights.load(model, file, run.log, { skip = not keep_head and HEAD or nil })
  elseif not options.checkpoint then
    weights.pretrain(model.base, network.backboneSource(options.config), run.log)
  end
  return model
end

---The network in the weights file, to evaluate, predict with or export.
---@param run train.Run
---@return reid.Baseline
function network.trained(run)
  local file = assert(run.options.weights)
  local head = weights.find(file, "classifier.weight")
  local model = build(run.options.config, head and head:dim() == 2 and math.max(1, head:size(1)) or 1)
  -- Features do not need the classifier.
  weights.load(model, file, run.log, { complete = true, skip = not (head or run.options.flags.export) and HEAD or nil })
  return model
end

---@param run train.Run
---@param model reid.Baseline
function network.export(run, model)
  local input = run.options.config.INPUT
  local convention = { channels = "RGB", resize = input.SIZE_TEST, filter = "bilinear, antialiased" }
  convention.scale, convention.mean, convention.std = 1 / 255, input.PIXEL_MEAN, input.PIXEL_STD
  local signature = { shape = { 3, table.unpack(input.SIZE_TEST) }, convention = convention, outputs = { "features" } }
  run:export(model, run.options.weights.about.classes, signature)
end

return network
