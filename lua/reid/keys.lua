-- The re-identification recipe's keys and flags. The defaults are the original's, which a config file is laid over.
local backbones = require "models.backbones"
local datasets = require "reid.datasets"
local finetune = require "train.finetune"
local idle = require "train.idle"
local optim = require "optim"

---@param steps integer[]
---@return string?
local function ascending(steps)
  for i = 2, #steps do
    if steps[i] < steps[i - 1] then return "in ascending order" end
  end
end

local MIN_SIDE = 8 -- every backbone's stem takes this
local MAX_SIDE, MAX_BATCH, MAX_EPOCHS, MAX_WORKERS = 1 << 14, 1 << 20, 1000000, 256

---@type train.Key[]
local keys = {
  { "MODEL.DEVICE", "cpu", idle = idle.ON_CPU },
  { "MODEL.DEVICE_ID", "0", idle = idle.ON_CPU },
  { "MODEL.NAME", "resnet50", choices = backbones.names, carried = true, fixed = true },
  { "MODEL.LAST_STRIDE", 1, min = 1, max = 2, carried = true, fixed = true },
  { "MODEL.STEM_RELU", false, carried = true, fixed = true },
  { "MODEL.NECK", "bnneck", choices = { "bnneck", "no" }, carried = true, fixed = true },
  { "MODEL.PRETRAIN_CHOICE", "imagenet", choices = { "imagenet", "self" } },
  { "MODEL.PRETRAIN_PATH", "", path = true },
  { "MODEL.IF_WITH_CENTER", false, fixed = true },
  { "MODEL.METRIC_LOSS_TYPE", "triplet", choices = { "triplet", "center", "triplet_center" } },
  { "MODEL.IF_LABELSMOOTH", true },

  { "INPUT.SIZE_TRAIN", { 384, 128 }, count = 2, min = MIN_SIDE, max = MAX_SIDE, carried = true },
  { "INPUT.SIZE_TEST", { 384, 128 }, count = 2, min = MIN_SIDE, max = MAX_SIDE, carried = true },
  { "INPUT.PROB", 0.5, min = 0, max = 1 },
  { "INPUT.RE_PROB", 0.5, min = 0, max = 1 },
  { "INPUT.PADDING", 10, min = 0, max = MAX_SIDE },
  { "INPUT.PIXEL_MEAN", { 0.485, 0.456, 0.406 }, count = 3, carried = true },
  { "INPUT.PIXEL_STD", { 0.229, 0.224, 0.225 }, count = 3, min = 1e-6, carried = true },

  { "DATASETS.NAMES", "market1501", choices = { "people", table.unpack(datasets.names) } },
  { "DATASETS.HOLD_OUT", 0.3, above = 0, max = 1, fixed = true },
  { "DATASETS.ROOT_DIR", "./data", path = true, reread = true },

  { "DATALOADER.SAMPLER", "softmax", choices = { "softmax", "triplet", "softmax_triplet" }, fixed = true },
  { "DATALOADER.NUM_INSTANCE", 16, min = 1, max = MAX_BATCH },
  { "DATALOADER.NUM_WORKERS", 8, min = 0, max = MAX_WORKERS },

  { "SOLVER.IMS_PER_BATCH", 64, min = 2, max = MAX_BATCH },
  { "SOLVER.OPTIMIZER_NAME", "Adam", choices = optim.names(), fixed = true },
  { "SOLVER.MOMENTUM", 0.9, min = 0, max = 1 },
  { "SOLVER.MAX_EPOCHS", 50, min = 1, max = MAX_EPOCHS },
  { "SOLVER.BASE_LR", 3e-4, min = 0 },
  { "SOLVER.BIAS_LR_FACTOR", 2.0, min = 0 },
  { "SOLVER.WEIGHT_DECAY", 5e-4, min = 0 },
  { "SOLVER.WEIGHT_DECAY_BIAS", 0.0, min = 0 },
  { "SOLVER.MARGIN", 0.3, min = 0 },
  { "SOLVER.CENTER_LR", 0.5, min = 0 },
  { "SOLVER.CENTER_LOSS_WEIGHT", 5e-4, min = 0 },
  { "SOLVER.STEPS", { 30, 55 }, min = 0, check = ascending },
  { "SOLVER.GAMMA", 0.1, min = 0 },
  { "SOLVER.WARMUP_FACTOR", 1 / 3, min = 0 },
  { "SOLVER.WARMUP_ITERS", 500, min = 0 },
  { "SOLVER.WARMUP_METHOD", "linear", choices = { "linear", "constant" } },
  { "SOLVER.CHECKPOINT_PERIOD", 50, min = 1 },
  { "SOLVER.EVAL_PERIOD", 50, min = 1 },
  { "SOLVER.LOG_PERIOD", 100, min = 1 },
  -- The original's config files set these, for two losses that it lacks.
  { "SOLVER.CLUSTER_MARGIN", 0.3 },
  { "SOLVER.RANGE_K", 2 },
  { "SOLVER.RANGE_MARGIN", 0.3 },
  { "SOLVER.RANGE_ALPHA", 0.0 },
  { "SOLVER.RANGE_BETA", 1.0 },
  { "SOLVER.RANGE_LOSS_WEIGHT", 1.0 },

  { "TEST.IMS_PER_BATCH", 128, min = 1, max = MAX_BATCH },
  { "TEST.RE_RANKING", true },
  { "TEST.WEIGHT", "", path = true },
  { "TEST.NECK_FEAT", "after", choices = { "after", "before" }, carried = true },
  { "TEST.FEAT_NORM", true, carried = true },

  { "OUTPUT_DIR", "", path = true },
  { "exif", true, carried = true },
  finetune.KEY,
}

---@type train.Flag[]
local flags = {
  finetune.FLAG,
  { "--gallery", "a folder in which to search for the images of --predict", takes = "DIR" },
  { "--top", "matches for each of them (default: 10)", takes = "K", key = { "--top", 1, min = 1 } },
  { "-g --npus", "processes; use mpiexec", takes = "N", key = { "--npus", 1, min = 1 }, process = "count" },
  { "-r --local_rank", "rank; use mpiexec", takes = "N", key = { "--local_rank", 0, min = 0 }, process = "rank" },
}

return { keys = keys, flags = flags }
