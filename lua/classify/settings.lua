-- The classification recipe's settings, as `train.options` takes them.
local architecture = require "classify.architecture"
local finetune = require "classify.finetune"
local keys = require "classify.keys"
local mistake = require "nnlua.mistake"
local models = require "models"
local original = require "classify.original"
local sys = require "sys"

local ORIGINAL_BEST = "model_best.pth.tar"
local ADAPTIVE_RATE = 1e-3

local DEMO = { arch = "tiny", epochs = 8, batch_size = 32, workers = 2, schedule = "cosine", warmup_epochs = 1 }

---@param flags table<string, any>
---@param given table<string, any>
local function translate(flags, given)
  if models.isFile(given.arch) then given.arch = sys.absolute(given.arch) end
  finetune.translate(flags, given)
end

---The weights that --pretrained names.
---@param options train.Options
---@return string?
local function source(options)
  local named = options.given.pretrained or "none"
  if named ~= "default" then return named ~= "none" and named ~= "" and named or nil end
  if sys.isFile(ORIGINAL_BEST) then return ORIGINAL_BEST end
  local published = models.describe(options.given.arch or "mobilenet").pretrained
  if not published then
    mistake.raise("--pretrained alone fine-tunes from %s, which is not in the working folder; give --pretrained FILE"
      .. " or hf:OWNER/NAME", ORIGINAL_BEST)
  end
  options:notice("There is no %s in the working folder, so --pretrained means %s", ORIGINAL_BEST, published)
  return published
end

---@param options train.Options
local function check_start(options)
  local cfg, given = options.config, options.given
  if options.flags.resume then
    if options.flags.start_epoch then options:notice("--start-epoch is ignored: the checkpoint has the epoch") end
  elseif cfg.weights ~= "" and cfg.pretrained ~= "none" then
    options:notice("--pretrained is ignored: %s has a backbone", cfg.weights)
  elseif cfg.pretrained == "default" and not given.freeze then
    cfg.freeze = "backbone"
  end
  if cfg.optimizer ~= "SGD" and not (given.lr or options.checkpoint) then
    cfg.lr = ADAPTIVE_RATE
    options:notice("%s runs at --lr %g, as the usual default is meant for SGD", cfg.optimizer, cfg.lr)
  end
end

---@param options train.Options
local function check(options)
  local cfg = options.config
  architecture.settle(options)
  if not options.training then return end
  check_start(options)
  if cfg.nesterov and (cfg.optimizer ~= "SGD" or cfg.momentum == 0) then
    mistake.raise("--nesterov needs --optimizer SGD and a --momentum above 0")
  end
end

---@type train.Recipe
return {
  name = "classify",
  scores = { "top1", "top5", "ema_top1", "ema_top5" },
  summary = "Trains and scores image classifiers: MobileNetV1, the torchvision models, or your own.\n"
    .. "With no data or weights, it runs a demo.",
  keys = keys.keys,
  flags = keys.flags,
  spellings = { workers = "-j", batch_size = "-b --batch_size", lr = "--learning-rate", evaluate = "-e" },
  aliases = { data = "data" },
  demo = DEMO,
  translate = translate,
  source = source,
  foreign = original.settings,
  check = check,
}
