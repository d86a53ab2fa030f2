-- The re-identification recipe's settings, as `train.options` takes them.
local Loss = require "reid.loss"
local dist = require "dist"
local finetune = require "reid.finetune"
local keys = require "reid.keys"
local mistake = require "nnlua.mistake"
local original = require "reid.original"

---The original's softmax_triplet_with_center.yml, without its paths.
local SHIPPED = {
  ["MODEL.IF_WITH_CENTER"] = true,
  ["MODEL.METRIC_LOSS_TYPE"] = "triplet_center",
  ["INPUT.SIZE_TRAIN"] = { 256, 128 },
  ["INPUT.SIZE_TEST"] = { 256, 128 },
  ["DATALOADER.SAMPLER"] = "softmax_triplet",
  ["DATALOADER.NUM_INSTANCE"] = 4,
  ["SOLVER.MAX_EPOCHS"] = 120,
  ["SOLVER.BASE_LR"] = 3.5e-4,
  ["SOLVER.BIAS_LR_FACTOR"] = 1,
  ["SOLVER.WEIGHT_DECAY_BIAS"] = 5e-4,
  ["SOLVER.STEPS"] = { 40, 70 },
  ["SOLVER.WARMUP_FACTOR"] = 0.01,
  ["SOLVER.WARMUP_ITERS"] = 10,
  ["SOLVER.CHECKPOINT_PERIOD"] = 40,
  ["SOLVER.EVAL_PERIOD"] = 40,
  ["SOLVER.LOG_PERIOD"] = 20,
  ["TEST.RE_RANKING"] = false,
}

local DEMO = {
  ["MODEL.NAME"] = "tiny",
  ["MODEL.PRETRAIN_PATH"] = "none",
  ["INPUT.SIZE_TRAIN"] = { 64, 32 },
  ["INPUT.SIZE_TEST"] = { 64, 32 },
  ["INPUT.PADDING"] = 2,
  ["DATALOADER.NUM_WORKERS"] = 2,
  ["SOLVER.IMS_PER_BATCH"] = 32,
  ["SOLVER.MAX_EPOCHS"] = 20,
  ["SOLVER.BASE_LR"] = 3e-3,
  ["SOLVER.STEPS"] = { 17 },
  ["SOLVER.WARMUP_ITERS"] = 3,
  ["SOLVER.EVAL_PERIOD"] = 2,
  ["SOLVER.LOG_PERIOD"] = 10,
}

---Gives the original's ways of naming weights their meaning.
---@param flags table<string, any>
---@param given table<string, any>
local function name_weights(flags, given)
  if given["TEST.WEIGHT"] == "path" and not flags.weights then given["TEST.WEIGHT"] = "" end -- a placeholder
  if flags.pretrained then given["MODEL.PRETRAIN_CHOICE"] = "imagenet" end
  if given["MODEL.PRETRAIN_CHOICE"] ~= "self" or flags.resume or (given["TEST.WEIGHT"] or "") ~= "" then return end
  flags.resume = given["MODEL.PRETRAIN_PATH"] or ""
  if flags.resume == "" then
    mistake.raise("MODEL.PRETRAIN_CHOICE self needs MODEL.PRETRAIN_PATH to resume from, or TEST.WEIGHT to fine-tune")
  end
end

---@param flags table<string, any>
---@param given table<string, any>
local function translate(flags, given)
  if flags.gallery and not flags.predict then mistake.raise("--gallery needs images to look for: --predict PATH") end
  if flags.top and not flags.gallery then mistake.raise("--top needs a folder to search: --gallery DIR") end
  name_weights(flags, given)
  finetune.translate(flags, given)
end

---Instance norm needs more than one pixel, at a sixteenth of the image's size.
---@param cfg table
local function check_sizes(cfg)
  for _, key in ipairs { "SIZE_TRAIN", "SIZE_TEST" } do
    if cfg.MODEL.NAME == "resnet50_ibn_a" and math.max(table.unpack(cfg.INPUT[key])) <= 16 then
      mistake.raise("INPUT.%s is too small for resnet50_ibn_a: a side must be over 16", key)
    end
  end
end

---@param cfg table
local function check_training(cfg)
  local batch, instances = cfg.SOLVER.IMS_PER_BATCH, cfg.DATALOADER.NUM_INSTANCE
  local terms = Loss.terms(cfg)
  if terms.center and cfg.MODEL.METRIC_LOSS_TYPE == "triplet" then
    mistake.raise("MODEL.IF_WITH_CENTER yes needs MODEL.METRIC_LOSS_TYPE center or triplet_center, not triplet")
  end
  if terms.center and cfg.SOLVER.CENTER_LOSS_WEIGHT == 0 then
    mistake.raise("SOLVER.CENTER_LOSS_WEIGHT must be above 0; MODEL.IF_WITH_CENTER no trains without centers")
  end
  local spans_ranks = cfg.sync_bn and dist.world:size() > 1 -- then it is the global batch that must be large enough
  local identities = terms.triplet and not spans_ranks and 2 or 1
  if cfg.DATALOADER.SAMPLER ~= "softmax" and batch < identities * instances then
    local problem = "SOLVER.IMS_PER_BATCH (--batch-size) is %d, less than %d times DATALOADER.NUM_INSTANCE (%d)"
    mistake.raise(problem, batch, identities, instances)
  end
end

---@param options train.Options
local function check(options)
  check_sizes(options.config)
  if options.training then check_training(options.config) end
end

---@type train.Recipe
return {
  name = "reid_center",
  scores = { "mAP", "rank1", "rank5", "rank10" },
  summary = "Trains and scores person re-identification: the strong baseline, with center loss.\n"
    .. "With no data, config file or weights, it runs a demo.",
  logger = "reid_baseline.train",
  keys = keys.keys,
  flags = keys.flags,
  preset = SHIPPED,
  demo = DEMO,
  aliases = {
    data = "DATASETS.ROOT_DIR",
    epochs = "SOLVER.MAX_EPOCHS",
    batch_size = "SOLVER.IMS_PER_BATCH",
    lr = "SOLVER.BASE_LR",
    workers = "DATALOADER.NUM_WORKERS",
    pretrained = "MODEL.PRETRAIN_PATH",
    weights = "TEST.WEIGHT",
    parent = "OUTPUT_DIR",
  },
  translate = translate,
  foreign = original.settings,
  backbone = function(cfg) return require("reid.network").backboneSource(cfg) end,
  check = check,
}
