-- The edge detection recipe's settings, as `train.options` takes them.
local keys = require "edges.keys"
local mistake = require "nnlua.mistake"
local transforms = require "edges.transforms"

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

---@param options train.Options
local function check(options)
  local cfg = options.config
  if options.training and (cfg.split == "train" or cfg.split == "val" and cfg.train_on == "trainval") then
    options:notice("The %s split is both trained on and scored, so its scores will flatter", cfg.split)
  end
  settle_sharing(options)
  settle_sizes(options)
end

---@type train.Recipe
return {
  name = "rcf_edges",
  scores = { "ods", "ois", "ap" },
  summary = "Trains RCF to detect edges, and scores edge maps by the BSDS benchmark.\n"
    .. "With no data, config file or weights, it runs a demo.",
  keys = keys.keys,
  flags = keys.flags,
  demo = DEMO,
  aliases = {},
  translate = translate,
  backbone = function(cfg) return require("edges.network").backboneSource(cfg) end,
  check = check,
}
