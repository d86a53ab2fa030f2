-- The edge detection recipe's keys and flags. The defaults are the original's.
local idle = require "train.idle"

local SMALLEST, LARGEST = 33, 8192 -- sides: batch norm needs more than one cell at a stride of 32

---@param text string
---@return string?
local function check_input_size(text)
  local side = tonumber(text:match("^%d+$") or "") or 0
  if text == "native" or side >= SMALLEST and side <= LARGEST then return nil end
  return ("native, or a whole number from %d to %d"):format(SMALLEST, LARGEST)
end

---@param side integer
---@return string?
local function check_crop(side) return side > 0 and side < SMALLEST and "0, or at least " .. SMALLEST or nil end

---@param list number[]
---@return string?
local function check_scales(list) return #list == 0 and "a list of at least one scale" or nil end

---@type train.Key[]
local keys = {
  { "data", "data/HED-BSDS_PASCAL", path = true, reread = true },
  { "train_on", "auto", choices = { "auto", "train", "trainval" } },
  { "workers", 8, min = 0 },

  { "backbone", "resnet101", carried = true, fixed = true,
    choices = { "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "tiny" } },
  { "stages", 4, min = 1, max = 4, carried = true, fixed = true },
  { "share_dsn4", false, carried = true, fixed = true },
  { "align_corners", true, carried = true, fixed = true },
  { "c1_before_pool", false, carried = true, fixed = true },
  { "init", "original", choices = { "original", "calm" } },
  { "pretrained", "", path = true },
  { "weights", "", path = true },

  { "input_size", "1024", carried = true, check = check_input_size },
  { "normalize", "raw", choices = { "raw", "imagenet" }, carried = true, fixed = true },
  { "zoom", 1.0, min = 0.05, max = 8, carried = true },
  { "snap", false, carried = true },
  { "exif", true, carried = true },
  { "label_size", 0, min = 0, max = LARGEST },
  { "edge_threshold", 64.0, above = 0, max = 255 },
  { "crop", 0, min = 0, max = LARGEST, check = check_crop },
  { "scales", { 0.5, 1.0, 1.5 }, min = 0.05, max = 8, check = check_scales },
  { "angles", 16, min = 1, max = 3600 },
  { "flip", true },

  { "epochs", 30, min = 1 },
  { "epoch_size", 0, min = 0, max = 10000000 },
  { "batch_size", 3, min = 1 },
  { "optimizer", "SGD", choices = { "SGD", "Adam", "AdamW" }, fixed = true },
  { "lr", 0.008, min = 0 },
  { "head_lr_factor", 1.0, min = 0 },
  { "momentum", 0.9, min = 0, max = 1 },
  { "weight_decay", 5e-4, min = 0 },
  { "power", 0.9, min = 0 },
  { "warmup", 0, min = 0 },
  { "balance", 1.1, above = 0 },
  { "deep_supervision", false },
  { "freeze_bn", false },
  { "log_period", 10, min = 1 },
  { "save_period", 10000, min = 1 },
  { "eval_period", 0, min = 0 },

  { "split", "auto", choices = { "auto", "train", "val", "test" } },
  { "thresholds", 99, min = 1, max = 1000 },
  { "max_dist", 0.0075, min = 0, max = 1 },
  { "nms", true },
  { "multi_scale", false },
  { "threshold", 0.0, min = 0, max = 1, carried = true },
}

---@type train.Flag[]
local flags = {
  { "--backbone", "resnet18, resnet34, resnet50, resnet101 or resnet152", takes = "NAME" },
  { "--input-size", "the square that images are resized to, or native", takes = "N" },
  { "--normalize", "raw (BGR from 0 to 255) or imagenet", takes = "HOW" },
  { "--share-dsn4", "score the fifth side with the fourth's layer, as the original does" },
  { "--no-share-dsn4", "give the fifth side its own layer, even for the original's .pth files" },
  { "--deep-supervision", "sum the loss over all the maps" },
  { "--edge-threshold", "the grey level from which a label's pixel is an edge", takes = "LEVEL" },
  { "--crop", "at native size, train on random squares of this side", takes = "N" },
  { "--train-on", "train, or trainval for both splits", takes = "SPLITS" },
  { "--split", "the split to score: train, val or test", takes = "NAME" },
  { "--score", "score a folder of edge maps against --data", takes = "DIR", demo = false },
  { "--thresholds", "how many thresholds to score at", takes = "N" },
  { "--max-dist", "how far apart matched pixels may be, as a share of the diagonal", takes = "D" },
  { "--no-nms", "score maps as they are, without non-maximum suppression" },
  { "--multi-scale", "average the maps from inputs at 0.5, 1 and 1.5 times the size" },
  { "--threshold", "for --predict's binary edges, in place of the best one found", takes = "T" },
  { "--npu", "rank; use mpiexec", takes = "N", key = { "--npu", 0, min = 0 }, process = "rank", demo = false,
    idle = idle.ON_CPU },
}
for _, flag in ipairs(flags) do flag.demo = flag.demo ~= false end

return { keys = keys, flags = flags }
