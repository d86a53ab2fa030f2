-- The four recipes at their smallest, on generated data, for a number of epochs.
local tiny = require "tests.support.manual.tiny"

local presets = { NAMES = { "classify", "reid_center", "rcf_edges", "openpose" } }

-- The keys for the number of epochs, and for how many lie between evaluations.
local KEYS = {
  classify = { "epochs" },
  reid_center = { "SOLVER.MAX_EPOCHS", "SOLVER.EVAL_PERIOD" },
  rcf_edges = { "epochs", "eval_period" },
  openpose = { "max_epoch_train", "eval_period" },
}

-- A recipe's name and arguments. Classification evaluates after every epoch, whatever `period` is.
function presets.command(name, epochs, period)
  local words = tiny.settings(name, { name })
  local more = { "--data", tiny.data(name), KEYS[name][1], epochs, KEYS[name][2], period }
  return table.move(more, 1, KEYS[name][2] and 6 or 4, #words + 1, words)
end

return presets
