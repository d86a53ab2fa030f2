-- How a run was started: that all its ranks were told the same, and that nobody expects the originals' way of starting
-- one process for each device.
local counted = require "sys.counted"
local dist = require "dist"
local flags = require "train.flags"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local values = require "train.values"

local launch = {}

---Words as they would be typed in a shell.
---@param words string[]
---@return string
function launch.line(words)
  local quoted = {}
  for i, word in ipairs(words) do quoted[i] = sys.quote(word) end
  return table.concat(quoted, " ")
end

---The command that runs this recipe on `ranks` ranks.
---@param options train.Options
---@param ranks integer|string
---@param arguments string[]?
---@return string
function launch.command(options, ranks, arguments)
  local words, first = options.words, 0
  while words[first - 1] do first = first - 1 end
  local command = { first < 0 and words[first] or "nnlua", words[0] or options.recipe.name }
  table.move(arguments or {}, 1, #(arguments or {}), 3, command)
  return (ranks == 1 and "" or ("mpiexec -n %s "):format(ranks)) .. launch.line(command)
end

---The command line without the flags that count processes.
---@param options train.Options
---@return string[]
local function other_arguments(options)
  local spellings, kept, is_value = {}, {}, false
  for _, flag in ipairs(options.recipe.flags or {}) do
    for spelling in (flag.process and flag[1] or ""):gsub("_", "-"):gmatch("%S+") do spellings[spelling] = true end
  end
  for _, word in ipairs(options.words) do
    local counts = spellings[word:match("^[^=]*"):gsub("_", "-")] or spellings[word:match("^(%-%a)%d+$") or ""]
    kept[#kept + 1] = not (counts or is_value) and word or nil
    is_value = counts and spellings[word:gsub("_", "-")] or false
  end
  return kept
end

---@param options train.Options
local function check_process_count(options)
  local ranks, count, rank = dist.world:size(), math.tointeger(tonumber(os.getenv "RANK_SIZE" or "") or 1) or 1, 0
  local cause = ranks == 1 and count > 1 and "RANK_SIZE=" .. count
  for _, flag in ipairs(options.recipe.flags or {}) do
    local long, name = flags.names(flag)
    local value = flag.process and options.flags[name]
    if value and flag.process == "count" and value ~= ranks then count, cause = value, ("%s %d"):format(long, value) end
    if value and flag.process == "rank" and ranks == 1 and value > 0 then
      rank, cause = value, cause or ("%s %d"):format(long, value)
    end
  end
  if not cause then return end
  local command = launch.command(options, (count > 1 or rank == 0) and count or "N", other_arguments(options))
  mistake.raise("%s does not fit a job of %s; start them all with one command: %s",
    cause, counted(ranks, "process", "processes"), command)
end

---Paths and loader threads may differ from host to host.
---@param options train.Options
local function check_agreement(options)
  local shared, aliases = {}, options.recipe.aliases
  for name, value in pairs(options.schema:flatten(options.config)) do shared[name] = values.format(value) end
  for _, name in ipairs { "data", "workers", "pretrained", "weights", "parent" } do
    shared[aliases[name] or name] = nil
  end
  for _, name in ipairs { "evaluate", "predict", "export", "preview", "profile", "resume", "weights", "check_data" } do
    shared["--" .. name] = options.flags[name] ~= nil
  end
  shared["--max-steps"] = options.flags.max_steps or "none"
  dist.world:agree("the options", shared)
end

---@param options train.Options
function launch.check(options)
  check_process_count(options)
  check_agreement(options)
end

return launch
