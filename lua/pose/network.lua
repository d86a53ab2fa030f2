-- The network that the settings describe, with the weights that it starts from.
local dist = require "dist"
local input = require "pose.input"
local mistake = require "nnlua.mistake"
local openpose = require "models.openpose"
local vgg = require "pose.vgg"
local weights = require "train.weights"

local network = {}

---@param cfg table
---@return pose.OpenPose
local function build(cfg)
  local skeleton = input.skeleton(cfg)
  return openpose {
    stages = cfg.stages,
    width = cfg.width,
    batch_norm = cfg.vgg_with_bn,
    joints = #skeleton.joints,
    limbs = #skeleton.limbs,
    init = cfg.init,
  }
end

network.backboneSource = vgg.source

---A network whose VGG is pretrained. The first rank reads it, and `run:start` gives it to the others.
---@param run train.Run
---@return pose.OpenPose
local function with_vgg(run)
  local cfg = run.options.config
  local file ---@type train.Weights
  local theirs = dist.world:onFirst(function()
    local settings
    file, settings = vgg.read(run)
    return settings
  end)
  cfg.vgg_with_bn, cfg.normalize = theirs.vgg_with_bn, run.options.given.normalize or theirs.normalize
  if run.options.flags.vgg_with_bn and run.options.given.vgg_with_bn ~= cfg.vgg_with_bn then
    mistake.raise("%s is a VGG with%s batch norm, against --vgg_with_bn", cfg.vgg_path, cfg.vgg_with_bn and "" or "out")
  end
  local model = build(cfg)
  dist.world:onFirst(function() vgg.load(model.base.vgg_base.layers, file, run.log) end)
  run.log:info("VGG was trained on %s input, and gets %s", theirs.normalize, cfg.normalize)
  return model
end

---Whether a tensor's meaning depends on the skeleton: each branch's last layer, and the first of those that read them.
---@param name string
---@return boolean
local function is_head(name) return (name:find("%.conv5_CPM_L") or name:find("%.conv[17]_L")) ~= nil end

---A network to train: fine-tuned from whole-model weights, or else with a pretrained or random VGG.
---@param run train.Run
---@param skeleton pose.Skeleton? the data's
---@return pose.OpenPose
function network.fresh(run, skeleton)
  local options = run.options
  local cfg, file = options.config, options.weights
  local has_vgg, is_new_skeleton = cfg.vgg_path ~= "" and cfg.vgg_path ~= "none", false
  if options.checkpoint then return build(cfg) end
  if skeleton then is_new_skeleton = input.adoptSkeleton(cfg, skeleton) end
  if not file and has_vgg then return with_vgg(run) end

  local model = build(cfg)
  if file then
    run.log:info("load pretrain model: %s", file.path)
    if has_vgg then run.log:notice("%s is ignored: %s has a VGG", cfg.vgg_path, file.path) end
    if is_new_skeleton then run.log:notice("%s is of another skeleton, so its heads are replaced", file.path) end
    weights.load(model, file, run.log, { skip = is_new_skeleton and is_head or nil })
    if not options.adopted then file.extras = {} end
    return model
  end
  cfg.freeze_steps = options.given.freeze_steps or 0
  run.log:info("Starting from random weights")
  if cfg.init == "original" and not cfg.synthetic then
    run.log:notice("A random VGG hardly learns from the original's start; give --pretrained, or --init he")
  end
  return model
end

---The network in the weights file, to evaluate, predict with or export.
---@param run train.Run
---@return pose.OpenPose
function network.trained(run)
  local model, file = build(run.options.config), assert(run.options.weights)
  file.extras = {}
  weights.load(model, file, run.log, { complete = true })
  return model
end

---@param run train.Run
---@param model pose.OpenPose
function network.export(run, model)
  local cfg, outputs = run.options.config, {}
  local skeleton, settings, limbs = input.skeleton(cfg), input.settings(cfg), {}
  for stage = 1, cfg.stages do
    local suffix = stage < cfg.stages and stage or ""
    outputs[2 * stage - 1], outputs[2 * stage] = "pafs" .. suffix, "heatmaps" .. suffix
  end
  for i, limb in ipairs(skeleton.limbs) do limbs[i] = { skeleton.joints[limb.from], skeleton.joints[limb.to] } end
  run:export(model, skeleton.keypoints, {
    shape = { 3, cfg.inference_img_size, cfg.inference_img_size },
    freeSize = true,
    outputs = outputs,
    convention = {
      input = ("%s from 0 to 1, less the mean, over the deviation"):format(settings.bgr and "BGR" or "RGB"),
      mean = settings.mean, std = settings.std, joints = skeleton.joints, limbs = limbs,
    },
  })
  if run.options.flags.export:lower():find("%.ckpt$") and (cfg.normalize ~= "original" or not cfg.augment) then
    run.log:notice("A .ckpt holds no settings: give --normalize %s%s with it, which the original cannot", cfg.normalize,
      cfg.augment and "" or " --no-augment")
  end
end

return network
