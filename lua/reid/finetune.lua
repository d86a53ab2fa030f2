-- The settings that --finetune chooses for re-identification.
local finetune = require "train.finetune"
local round = require "data.round"

local choices = {}

local UPDATES, LEAST_EPOCHS, MOST_EPOCHS = 120, 5, 40
local EVALUATIONS, WARMUP_SHARE, CUT_SHARE = 5, 0.1, 0.7

-- ImageNet's weights were trained with the ReLU that the original lacks.
local BACKBONE = { { "MODEL.NAME", "resnet18" }, { "MODEL.STEM_RELU", true } }
local OTHERS = { { "SOLVER.IMS_PER_BATCH", 16 }, { "SOLVER.BASE_LR", 1e-4 }, { "SOLVER.LOG_PERIOD", 5 } }

---Those that are needed before the data is known.
---@param flags table<string, any>
---@param given table<string, any>
function choices.translate(flags, given)
  if not finetune.isStarting(flags, given, "DATASETS.ROOT_DIR") then return end
  if (given["TEST.WEIGHT"] or "") == "" then
    local is_named = (given["MODEL.PRETRAIN_PATH"] or "default") ~= "default"
    finetune.choose(flags, given, is_named and { BACKBONE[2] } or BACKBONE)
  end
  finetune.choose(flags, given, OTHERS)
end

---The schedule, which depends on the data.
---@param run train.Run
---@param loader data.Source
function choices.settle(run, loader)
  if not run.options.flags.chosen then return end
  local epochs = run.options.given["SOLVER.MAX_EPOCHS"]
    or finetune.epochs(run.batching:updates(loader), UPDATES, LEAST_EPOCHS, MOST_EPOCHS)
  finetune.settle(run, {
    { "SOLVER.MAX_EPOCHS", epochs },
    { "SOLVER.WARMUP_ITERS", 1 + round(WARMUP_SHARE * epochs) },
    { "SOLVER.STEPS", { 1 + round(CUT_SHARE * epochs) } },
    { "SOLVER.EVAL_PERIOD", math.ceil(epochs / EVALUATIONS) },
  })
end

return choices
