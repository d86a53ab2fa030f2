-- The pose recipe's keys and flags. The defaults are the original's, and as there, each of its keys is also a flag.
local idle = require "train.idle"
local map_settings = require "pose.map_settings"
local targets = require "pose.targets"

local OPTIMIZERS, TRAIN_TYPES = { "Adam", "Momentum" }, { "fix_loss_scale", "clip_grad" }

---@param text string
---@return string?
local function check_steps(text)
  local is_grouped = text:find("%f[%d]0%d") -- as in 100,000
  return (is_grouped or text:find("[^%d,%s]")) and "whole numbers divided by commas, such as 100000,200000" or nil
end

---@param stride integer
---@return string?
local function check_stride(stride) return stride ~= targets.stride and "the network's stride, 8" or nil end

---A key whose default and limits are in `pose.map_settings`.
---@param name string
---@param help string
---@return train.Key
local function of_maps(name, help) return { name, map_settings.defaults[name], help = help } end

---@type train.Key[]
local ORIGINAL = {
  { "imgpath_train", "", path = true, reread = true, help = "the folder of training images, in place of --data's" },
  { "jsonpath_train", "", path = true, reread = true, help = "their annotation file" },
  { "maskpath_train", "", path = true, reread = true, help = "a folder of ignore masks, in place of deriving them" },
  { "imgpath_val", "", path = true, reread = true, help = "the folder of images to score, in place of --data's" },
  { "ann", "", path = true, reread = true, help = "their annotation file" },
  { "save_model_path", "", path = true, help = "the parent of the run folder" },
  { "output_img_path", "", path = true, help = "where results and drawings go, in place of the run folder" },

  { "vgg_with_bn", false, carried = true, fixed = true, help = "batch norm in VGG" },
  { "vgg_path", "", path = true, help = "the same as --pretrained" },
  { "load_pretrain", false, help = "go on from pretrained_model_path" },
  { "pretrained_model_path", "", path = true, help = "a checkpoint to resume, or weights to fine-tune" },
  { "model_path", "", path = true, help = "weights to evaluate" },
  { "ckpt_file", "", path = true, help = "weights to export" },
  { "file_name", "openpose", path = true, help = "the exported file, less its ending" },
  { "file_format", "MINDIR", choices = { "AIR", "MINDIR", "ONNX" }, help = "of that file; only ONNX is written" },

  { "max_epoch_train", 60, min = 1, help = "the same as --epochs" },
  { "max_epoch_train_NP", 80, min = 1, help = "the same on many devices" },
  { "optimizer", "Adam", choices = OPTIMIZERS, fixed = true, help = "Adam or Momentum" },
  { "optimizer_NP", "Momentum", choices = OPTIMIZERS, fixed = true, help = "the same on many devices" },
  { "train_type", "fix_loss_scale", choices = TRAIN_TYPES, help = "clip_grad clips, and fix_loss_scale does not" },
  { "train_type_NP", "clip_grad", choices = TRAIN_TYPES, help = "the same on many devices" },
  { "group_params", true, help = "a quarter of the rate before the stages, and a frozen start for VGG" },
  { "group_params_NP", false, help = "the same on many devices" },
  { "lr_steps", "100000,200000,250000", check = check_steps, help = "when the rate is cut, in one device's steps" },
  { "lr_steps_NP", "250000,300000", check = check_steps, help = "the same on many devices" },
  { "lr_type", "default", choices = { "default", "cosine" }, help = "default (cuts) or cosine" },
  { "lr_gamma", 0.1, min = 0, help = "the factor of each cut" },
  { "warmup_epoch", 5.0, min = 0, help = "epochs over which the cosine schedule first rises" },
  { "GRADIENT_CLIP_TYPE", 1, help = "1 clips each tensor's norm, 0 each element, and any other nothing" },
  { "GRADIENT_CLIP_VALUE", 10.0, above = 0, help = "the limit, on gradients times the loss scale" },
  { "log_interval", 100, min = 1, help = "steps between log lines" },
  { "ckpt_interval", 5304, min = 1, help = "one device's steps between checkpoints" },
  { "keep_checkpoint_max", 5, min = 1, help = "how many of those are kept" },

  { "min_keypoints", 5, min = 0, help = "a person with fewer is ignored in training" },
  { "min_area", 1024.0, min = 0, help = "and so is one of this area or less" },
  { "insize", map_settings.defaults.insize, min = 16, carried = true, help = "the side of a training input" },
  { "downscale", targets.stride, check = check_stride, help = "the network's stride" },
  of_maps("heatmap_sigma", "the spread of a joint's heatmap, in pixels"),
  of_maps("paf_sigma", "how far from a limb its field reaches"),
  of_maps("min_box_size", "resizing keeps the smallest person's diagonal above this"),
  of_maps("max_box_size", "and the largest person's below this"),
  of_maps("min_scale", "the least factor of resizing"),
  of_maps("max_scale", "the greatest"),
  of_maps("max_rotate_degree", "three deviations of the angle of rotation"),
  of_maps("center_perterb_max", "how far a crop's center strays from its person's"),

  { "inference_img_size", map_settings.defaults.inference_img_size, carried = true, help = "an input's short side" },
  { "inference_scales", { 0.5, 1.0, 1.5, 2.0 }, help = "the factors of that size for --multi-scale" },
  of_maps("gaussian_sigma", "of the blur before peaks are found"),
  of_maps("heatmap_peak_thresh", "a peak must exceed this"),
  of_maps("n_integ_points", "points at which a limb's field is read"),
  of_maps("n_integ_points_thresh", "more than this many must agree with the limb"),
  of_maps("inner_product_thresh", "and a point agrees above this"),
  of_maps("limb_length_ratio", "a limb longer than this share of the width is penalised"),
  of_maps("length_penalty_value", "the greatest penalty"),
  of_maps("n_subset_limbs_thresh", "the fewest joints of a person"),
  of_maps("subset_score_thresh", "the least score for each of them"),

  { "enable_modelarts", false, help = "refused" },
}

---The original's keys that change nothing here, by the reason.
local IDLE = {
  { idle.ON_CPU, { "device_target", "" }, { "device_id", 0 } },
  { "mpiexec -n N starts many processes", { "is_distributed", 0 } },
  { "--profile FILE records a step", { "enable_profiling", false } },
  { "an ONNX file takes any batch", { "export_batch_size", 1 } },
  { "masks are derived during training, with no step before it",
    { "train_ann", "" }, { "val_ann", "" }, { "train_dir", "" }, { "val_dir", "" }, { "vis", false } },
  { "nothing is staged for ModelArts",
    { "data_url", "" }, { "train_url", "" }, { "checkpoint_url", "" }, { "data_path", "/cache/data" },
    { "output_path", "/cache/train" }, { "load_path", "/cache/checkpoint_path" } },
  { "the original does not use it either",
    { "eva_num", 100 }, { "heatmap_size", 320 }, { "ksize", 17 }, { "face_inference_img_size", 368 },
    { "face_heatmap_peak_thresh", 0.1 }, { "face_crop_scale", 1.5 }, { "hand_inference_img_size", 368 },
    { "hand_heatmap_peak_thresh", 0.1 } },
}

---Ours, and the original's that common flags set.
---@type train.Key[]
local keys = {
  { "data", "", path = true, reread = true },
  { "split", "val", choices = { "val", "train" } },
  { "workers", 48, min = 0 },
  { "weights", "", path = true },
  { "stages", 6, min = 1, max = 64, carried = true, fixed = true },
  { "width", 1.0, above = 0, max = 16, carried = true, fixed = true },
  { "init", "original", choices = { "original", "he" } },
  { "skeleton", "", carried = true },
  { "normalize", "original", choices = { "original", "imagenet" }, carried = true, fixed = true },
  { "augment", true, carried = true },
  { "exif", true, carried = true },
  { "devices", 0, min = 0 },
  { "batch_size", 10, min = 1 },
  { "lr", 1e-4, min = 0 },
  { "loss_scale", 16384.0, above = 0 },
  { "freeze_steps", 2000, min = 0 },
  { "eval_period", 0, min = 0 },
  { "multi_scale", false },
}

---@type train.Flag[]
local flags = {
  { "--stages", "stages of the network", takes = "N", demo = true },
  { "--width", "multiplies the hidden layers' channels", takes = "W", demo = true },
  { "--init", "original (a deviation of 0.01) or he, which can train from scratch", takes = "HOW", demo = true },
  { "--normalize", "original (BGR, from -0.5 to 0.5) or imagenet", takes = "HOW", demo = true },
  { "--no-augment", "fit each whole image into the input, with nothing random", demo = true },
  { "--devices", "use the original's settings for so many devices (default: the ranks)", takes = "N", demo = true },
  { "--split", "the split to score: val or train", takes = "NAME", demo = true },
  { "--multi-scale", "average the maps from inputs at inference_scales", demo = true },
  { "--score", "score a COCO results file against --ann", takes = "FILE" },
}

---@param key table
local function add(key)
  local bare = type(key[2]) == "boolean" and "True" or nil
  keys[#keys + 1] = key
  flags[#flags + 1] = { "--" .. key[1], key.help, takes = bare and "BOOL" or "X", bare = bare }
end

for _, key in ipairs(ORIGINAL) do add(key) end
for _, group in ipairs(IDLE) do
  for i = 2, #group do add { group[i][1], group[i][2], help = "ignored", idle = group[1] } end
end

return { keys = keys, flags = flags }
