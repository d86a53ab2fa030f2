-- The network that the settings describe, with the weights that it starts from.
local rcf = require "models.rcf"
local transforms = require "edges.transforms"
local weights = require "train.weights"

local network = {}

local NATIVE_SHAPE = { 3, 321, 481 } -- an example, for a graph that takes any size

---@param cfg table
---@return edges.RCF
local function build(cfg)
  return rcf {
    backbone = cfg.backbone,
    stages = cfg.stages,
    share_dsn4 = cfg.share_dsn4,
    align_corners = cfg.align_corners,
    c1_before_pool = cfg.c1_before_pool,
    init = cfg.init,
  }
end

---By default, torchvision's ImageNet weights, where timm publishes them. Timing needs no download.
---@param cfg table
---@return string
function network.backboneSource(cfg)
  if cfg.pretrained ~= "" and cfg.pretrained ~= "default" then return cfg.pretrained end
  if cfg.backbone == "tiny" or cfg.pretrained == "" and cfg.synthetic then return "none" end
  return ("hf:timm/%s.tv_in1k"):format(cfg.backbone)
end

---A network to train: fine-tuned from whole-model weights, or else with a pretrained backbone.
---@param run train.Run
---@return edges.RCF
function network.fresh(run)
  local options = run.options
  local model, file = build(options.config), options.weights
  if file then
    if options.flags.pretrained then run.log:notice("--pretrained is ignored: %s has a backbone", file.path) end
    weights.load(model, file, run.log)
  elseif not options.checkpoint then
    weights.pretrain(model:backbone(), network.backboneSource(options.config), run.log)
  end
  return model
end

---The network in the weights file, to evaluate, predict with or export.
---@param run train.Run
---@return edges.RCF
function network.trained(run)
  local model = build(run.options.config)
  weights.load(model, assert(run.options.weights), run.log, { complete = true })
  return model
end

---@param run train.Run
---@param model edges.RCF
function network.export(run, model)
  local cfg, outputs = run.options.config, {}
  local side = transforms.side(cfg)
  for i = 1, cfg.stages + 1 do outputs[i] = "side" .. i end
  outputs[#outputs + 1], model.size = "fused", false
  run:export(model, nil, {
    shape = side and { 3, side, side } or NATIVE_SHAPE,
    freeSize = not side,
    outputs = outputs,
    convention = {
      input = cfg.normalize == "raw" and "BGR from 0 to 255" or "RGB, less ImageNet's mean, over its deviation",
      output = "logits at the input's size",
    },
  })
end

return network
