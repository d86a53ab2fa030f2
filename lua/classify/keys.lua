-- The classification recipe's keys, each with the flag that sets it. The defaults are the original's.
local finetune = require "train.finetune"
local idle = require "train.idle"
local optim = require "optim"

local MAX_SIDE, MAX_BATCH, MAX_EPOCHS, MAX_WORKERS, MAX_CLASSES = 1 << 13, 1 << 20, 1000000, 256, 1 << 24

---@param share number
---@return string?
local function below_one(share) return share >= 1 and "below 1" or nil end

---@type train.Key[]
local keys = {
  { "data", "/data/imagenet", path = true, reread = true },
  { "val_labels", "", path = true, reread = true },
  { "classes", "", path = true, reread = true },
  { "val_share", 0.2, above = 0, check = below_one, fixed = true },
  { "check_images", false },
  { "balance", false },
  { "epochs", 90, min = 1, max = MAX_EPOCHS },
  { "start_epoch", 0, min = 0, max = MAX_EPOCHS },
  { "batch_size", 256, min = 1, max = MAX_BATCH },
  { "workers", 4, min = 0, max = MAX_WORKERS },
  { "print_freq", 10, min = 1 },

  { "arch", "mobilenet", path = true, carried = true },
  { "arch_stamp", "", carried = true },
  { "width", 1.0, above = 0, max = 16, carried = true, fixed = true },
  { "num_classes", 0, min = 0, max = MAX_CLASSES, fixed = true },
  { "aux_logits", true, carried = true, fixed = true },
  { "transform_input", false, carried = true, fixed = true },
  { "weights", "", path = true },
  { "pretrained", "none", path = true },
  { "freeze", "none" },
  { "freeze_bn", false },
  finetune.KEY,

  { "input_size", 0, min = 0, max = MAX_SIDE, carried = true },
  { "crop_pct", 0.875, min = 0.25, max = 1, carried = true },
  { "min_crop_area", 0.08, above = 0, max = 1 },
  { "mean", { 0.485, 0.456, 0.406 }, count = 3, min = -1e6, max = 1e6, carried = true },
  { "std", { 0.229, 0.224, 0.225 }, count = 3, min = 1e-6, max = 1e6, carried = true },
  { "exif", true, carried = true },

  { "optimizer", "SGD", choices = optim.names(), fixed = true },
  { "lr", 0.1, min = 0 },
  { "head_lr_factor", 1.0, above = 0, fixed = true },
  { "momentum", 0.9, min = 0 },
  { "nesterov", false },
  { "weight_decay", 1e-4, min = 0 },
  { "schedule", "step", choices = { "step", "cosine" } },
  { "lr_step_size", 30, min = 1 },
  { "lr_gamma", 0.1, min = 0, max = 1 },
  { "warmup_epochs", 0.0, min = 0 },
  { "label_smoothing", 0.0, min = 0, max = 1 },
  { "mixup", 0.0, min = 0, max = 1000 },
  { "ema", 0.0, min = 0, check = below_one },
}

---@type train.Flag[]
local flags = {
  { "-a --arch", "the model: mobilenet, a torchvision name, or a Lua file", takes = "NAME" },
  { "--start-epoch", "the first epoch, from 0", takes = "N" },
  { "--momentum", "of SGD and RMSprop", takes = "M" },
  { "--wd --weight-decay", "on every parameter", takes = "W" },
  { "-p --print-freq", "batches between log lines", takes = "N" },
  { "--ngpu", "processes; use mpiexec", takes = "N", key = { "--ngpu", 1, min = 1 }, process = "count" },
  { "--rank", "this process's rank; use mpiexec", takes = "N", key = { "--rank", 0, min = 0 }, process = "rank" },
  { "--device_id", "ignored on the CPU", takes = "N", key = { "--device_id", 0, min = 0 }, idle = idle.ON_CPU },
  { "--device-list", "ignored on the CPU", takes = "LIST", idle = idle.ON_CPU },
  finetune.FLAG,
  { "--val-share", "of each class, held out if the data has no val folder", takes = "F" },
  { "--val-labels", "a text or CSV file of labels for a flat val folder", takes = "FILE" },
  { "--top", "classes that --predict names for each image (default: 5)", takes = "K", key = { "--top", 1, min = 1 } },
  { "--classes", "a file of class names, one on each line, in the order of the outputs", takes = "FILE" },
}

---@type train.Flag[]
local options = {
  { "--width", "multiplies every layer's channels", takes = "W" },
  { "--num-classes", "outputs, if there are to be more than the data has classes", takes = "N" },
  { "--input-size", "the side of the network's input (default: the model's usual one)", takes = "N" },
  { "--crop-pct", "the share of the shorter side that validation sees", takes = "F" },
  { "--freeze", "parameters not to train: Lua patterns, backbone or none", takes = "PATTERN", repeats = true },
  { "--opt --optimizer", "SGD, AdamW, RMSprop, or any other in optim", takes = "NAME" },
  { "--nesterov", "Nesterov momentum, for SGD" },
  { "--schedule", "step or cosine", takes = "NAME" },
  { "--lr-step-size", "epochs between the step schedule's cuts", takes = "N" },
  { "--lr-gamma", "the factor of each cut", takes = "F" },
  { "--warmup-epochs", "epochs over which the rate first rises, step by step", takes = "N" },
  { "--label-smoothing", "the share of a label that is spread over all classes", takes = "F" },
  { "--mixup", "blend pairs of images, by shares drawn from Beta(ALPHA, ALPHA)", takes = "ALPHA", bare = "0.2" },
  { "--ema", "also keep and score a moving average of the weights", takes = "DECAY", bare = "0.9999" },
}

for _, option in ipairs(options) do
  flags[#flags + 1], option.demo = option, true
end

return { keys = keys, flags = flags }
