-- What --finetune means in any recipe: settings chosen for a few images, wherever the user has chosen none.
local mistake = require "nnlua.mistake"
local torch = require "torch"
local values = require "train.values"

---@class train.finetune
local finetune = {}

---The key that a recipe with --finetune lists.
---@type train.Key
finetune.KEY = { "finetune", false, fixed = true }

---The flag that such a recipe lists.
---@type train.Flag
finetune.FLAG = { "--finetune", "start from trained weights, with settings that suit a few images of your own" }

---Whether these flags start a run whose settings are to be chosen. One that resumes has its own.
---@param flags table<string, any>
---@param given table<string, any>
---@param data_key string
---@return boolean
function finetune.isStarting(flags, given, data_key)
  if not given.finetune or flags.resume or flags.evaluate or flags.predict or flags.export then return false end
  if not (given[data_key] or flags.download) then
    mistake.raise("--finetune needs your images: name their folder with --data DIR")
  end
  flags.chosen = {}
  return true
end

---Gives each key its value, unless it has been given one. For a recipe's `translate`, after `isStarting`.
---@param flags table<string, any>
---@param given table<string, any>
---@param choices [string, any][]
function finetune.choose(flags, given, choices)
  for _, choice in ipairs(choices) do
    if given[choice[1]] == nil then given[choice[1]], flags.chosen[#flags.chosen + 1] = choice[2], choice[1] end
  end
end

---Chooses settings that depend on the data in the same way, and prints all that was chosen.
---@param run train.Run
---@param choices [string, any][]
function finetune.settle(run, choices)
  local options, lines = run.options, {}
  finetune.choose(options.flags, options.given, choices)
  for _, name in ipairs(options.flags.chosen) do
    local group = options.config
    for part in name:gmatch("([^.]+)%.") do group = group[part] end
    local leaf = name:match("[^.]+$")
    for _, choice in ipairs(choices) do
      if choice[1] == name then group[leaf] = choice[2] end
    end
    lines[#lines + 1] = ("  %-26s %s"):format(name, values.format(group[leaf]))
  end
  if lines[1] then
    run.log:info("--finetune chose these; give a key and a value to change one:\n%s", table.concat(lines, "\n"))
  end
end

---Enough epochs for about `updates` updates.
---@param per_epoch integer updates
---@param updates integer
---@param least integer
---@param most integer
---@return integer
function finetune.epochs(per_epoch, updates, least, most)
  return math.max(least, math.min(most, math.ceil(updates / per_epoch)))
end

---Has batch norm use and keep its running statistics, until the next `model:training()`.
---@param model nn.Module
function finetune.freezeStatistics(model)
  model:apply(function(module)
    if torch.isTypeOf(module, "nn.BatchNormalization") then module:evaluate() end
  end)
end

return finetune
