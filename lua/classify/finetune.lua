-- The settings that --finetune chooses for a classifier.
local finetune = require "train.finetune"
local mistake = require "nnlua.mistake"
local models = require "models"

local choices = {}

local ARCH = "resnet18"
local UPDATES, LEAST_EPOCHS, MOST_EPOCHS = 100, 3, 30

local SGD = { { "optimizer", "SGD" }, { "lr", 2e-4 }, { "head_lr_factor", 20.0 } }
local ADAPTIVE = { { "lr", 1e-5 }, { "head_lr_factor", 150.0 } }
local OTHERS = {
  { "batch_size", 16 },
  { "schedule", "cosine" },
  { "warmup_epochs", 0.5 },
  { "freeze_bn", true },
  { "min_crop_area", 0.35 },
  { "balance", true },
  { "check_images", true },
  { "checkpoint_every", "2m" },
}

---@param flags table<string, any>
---@param given table<string, any>
local function choose_weights(flags, given)
  if given.pretrained == "default" then given.pretrained = nil end
  if (given.weights or "") ~= "" then return end
  if given.pretrained == "none" then mistake.raise("--finetune starts from trained weights, not --pretrained none") end
  if given.pretrained then return end
  finetune.choose(flags, given, { { "arch", ARCH } })
  local published = models.describe(given.arch, { width = given.width }).pretrained
    or mistake.raise("--finetune knows no ImageNet weights for %s; give --pretrained FILE or hf:OWNER/NAME", given.arch)
  finetune.choose(flags, given, { { "pretrained", published } })
end

---Those that are needed before the data is known.
---@param flags table<string, any>
---@param given table<string, any>
function choices.translate(flags, given)
  if not finetune.isStarting(flags, given, "data") then return end
  choose_weights(flags, given)
  finetune.choose(flags, given, (given.optimizer or "SGD") == "SGD" and SGD or ADAPTIVE)
  finetune.choose(flags, given, OTHERS)
end

---The epochs, which depend on the data.
---@param run train.Run
---@param loader data.Source
function choices.settle(run, loader)
  if not run.options.flags.chosen then return end
  local per_epoch = run.batching:updates(loader)
  finetune.settle(run, { { "epochs", finetune.epochs(per_epoch, UPDATES, LEAST_EPOCHS, MOST_EPOCHS) } })
end

return choices
