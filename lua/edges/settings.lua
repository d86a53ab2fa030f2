-- The edge detection recipe's settings, as `train.options` takes them. The defaults are the original's.
local mistake = require "nnlua.mistake"
local transforms = require "edges.transforms"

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
local KEYS = {
  { "data", "data/HED-BSDS_PASCAL" },
  { "train_on", "auto", choices = { "auto", "train", "trainval" } },
  { "workers", 8, min = 0 },

  { "backbone", "resnet101", carried = true, fixed = true,
    choices = { "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "tiny" } },
  { "stages", 4, min = 1, max = 4, carried = true, fixed = true },
  { "share_dsn4", false, carried = true, fixed = true },
  { "align_corners", true, carried = true, fixed = true },
  { "c1_before_pool", false, carried = true, fixed = true },
  { "init", "original", choices = { "original", "calm" } },
  { "pretrained", "" },
  { "weights", "" },

  { "input_size", "1024", carried = true, check = check_input_size },
  { "normalize", "raw", choices = { "raw", "imagenet" }, carried = true, fixed = true },
  { "zoom", 1.0, min = 0.05, max = 8, carried = true },
  { "snap", false, carried = true },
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
local FLAGS = {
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
  { "--npu", "rank; use mpiexec", takes = "N", key = { "--npu", 0, min = 0 }, process = "rank", demo = false },
}
for _, flag in ipairs(FLAGS) do flag.demo = flag.demo ~= false end

local DEMO = {
  backbone = "tiny", pretrained = "none", init = "calm", c1_before_pool = true,
  input_size = "native", normalize = "imagenet", crop = 65, scales = { 1.0 }, angles = 4,
  epochs = 5, epoch_size = 320, batch_size = 8, optimizer = "Adam", lr = 0.004, workers = 2,
  log_period = 20, eval_period = 1, thresholds = 19, max_dist = 0.011,
}

---@param flags table<string, any>
---@param given table<string, any>
local function translate(flags, given)
  if flags.share_dsn4 and flags.no_share_dsn4 then mistake.raise("give --share-dsn4 or --no-share-dsn4, not both") end
  if flags.no_share_dsn4 then given.share_dsn4 = false end
  if given.threshold == 0 then given.threshold = nil end -- "none yet" in a config.yml must not hide the weights' own
  if flags.no_nms then given.nms = false end
  if flags.score and (flags.weights or flags.resume or flags.evaluate or flags.predict or flags.export) then
    mistake.raise("--score takes maps and no weights; --evaluate scores weights")
  end
end

---The original's files do not say that their fifth score layer was never trained.
---@param options train.Options
local function settle_sharing(options)
  local file = options.weights
  if not file or file.format ~= "pytorch" or file.about.kind or options.given.share_dsn4 ~= nil then return end
  options.config.share_dsn4 = true
  options:notice("%s is taken to share score_dsn4, as the original's weights do; --no-share-dsn4 denies it", file.path)
end

---@param options train.Options
local function settle_sizes(options)
  local cfg, given = options.config, options.given
  if transforms.side(cfg) then
    for name, unused in pairs { crop = 0, zoom = 1.0, snap = false } do
      if given[name] and given[name] ~= unused then mistake.raise("%s needs --input-size native", name) end
      cfg[name] = unused
    end
  elseif cfg.label_size > 0 then
    mistake.raise("label_size needs --input-size N: at native size a label is as large as its image")
  elseif cfg.crop == 0 and options.training then
    if (given.batch_size or 1) > 1 then
      mistake.raise("images of native size cannot share a batch; give --accumulate %d in place of --batch-size, "
        .. "or --crop N", given.batch_size)
    end
    cfg.batch_size = 1
  end
end

---@type train.Recipe
return {
  name = "rcf_edges",
  scores = { "ods", "ois", "ap" },
  summary = "Trains RCF to detect edges, and scores edge maps by the BSDS benchmark.\n"
    .. "With no data, config file or weights, it runs a demo.",
  keys = KEYS,
  flags = FLAGS,
  demo = DEMO,
  aliases = {},
  translate = translate,
  backbone = function(cfg) return require("edges.network").backboneSource(cfg) end,
  check = function(options)
    local cfg = options.config
    if options.flags.score then options.training = false end
    if options.flags.npu then options:notice("--npu %d is ignored: nnlua runs on the CPU", options.flags.npu) end
    if options.training and (cfg.split == "train" or cfg.split == "val" and cfg.train_on == "trainval") then
      options:notice("The %s split is both trained on and scored, so its scores will flatter", cfg.split)
    end
    settle_sharing(options)
    settle_sizes(options)
  end,
}
