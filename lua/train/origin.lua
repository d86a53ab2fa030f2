-- What a run starts from: the checkpoint or weights that its flags name, and the settings that come with them.
local checkpoint = require "train.checkpoint"
local files = require "torch.files"
local history = require "train.history"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local values = require "train.values"
local weights = require "train.weights"

local origin = {}

---Reads weights, and returns the settings in them.
---@param options train.Options
---@param source string
---@param all boolean? not only those that travel with weights
---@return table<string, any> settings
local function read_weights(options, source, all)
  local file, settings = weights.read(source, options.recipe.name), {}
  local found = file.about.settings or options.recipe.foreign and options.recipe.foreign(file) or {}
  for name, value in pairs(found) do
    if all or (options.schema.keys[name] or {}).carried then settings[name] = value end
  end
  if not all then file.extras.optimizer = nil end -- or its tensors would stay in memory
  options.weights = file
  return settings
end

---Settles what --resume continues. A run that died before its first checkpoint starts again as it began.
---@param options train.Options
function origin.settleResume(options)
  local given = options.flags
  if given.resume == "auto" then
    if not given.out then mistake.raise("--resume auto needs --out, the folder to continue or to start") end
    given.resume = checkpoint.list(given.out)[1] and given.out or nil
  elseif given.resume and options:trains() and history.isUnsaved(given.resume) then
    local folder = given.resume
    given.out, given.config_file = given.out or folder, given.config_file or folder .. history.CONFIG
    given.resume = history.continued(folder)
    options:notice("The run in %s has no checkpoint yet, so it starts again", folder)
  end
end

---The file that --resume names, or the newest whole checkpoint in that folder.
---@param options train.Options
---@return string path
---@return table<string, string> damaged
local function find_resumed(options)
  local path, damaged = checkpoint.findWhole(options.flags.resume)
  for _, newer in ipairs(nested.keys(damaged)) do
    options:notice("Falling back to %s, past a damaged checkpoint: %s", path, damaged[newer])
  end
  return path, damaged
end

---Reads the checkpoint or weights that were named, and returns the settings in them.
---@param options train.Options
---@return table<string, any> settings
function origin.inherit(options)
  local recipe, source = options.recipe, options:givenFor "weights" or ""
  local resume, damaged
  if options.flags.resume then resume, damaged = find_resumed(options) end
  if resume and not options.training then
    if options.flags.weights then mistake.raise("--resume and --weights both name weights; give only one") end
    return read_weights(options, resume, true)
  elseif resume and recipe.foreign and files.identify(resume) == (recipe.adopts or "pytorch") then
    options.adopted = true
    return read_weights(options, resume, true)
  elseif resume then -- a command that began a run still works with --resume added
    options.checkpoint = checkpoint.load(resume, recipe.name)
    options.checkpoint.damaged = damaged
    return options.checkpoint.about.settings
  end
  local only_checks = options.training and options.flags.check_data and not options.flags.download
  source = source ~= "" and source or recipe.source and not only_checks and recipe.source(options)
  if source then return read_weights(options, source) end
  if options.training or options.flags.score then return {} end
  return mistake.raise("--evaluate, --predict and --export need weights: give --weights FILE")
end

---Refuses to change a setting that a resumed run must keep.
---@param options train.Options
function origin.checkUnchanged(options)
  for _, key in ipairs(options.schema.list) do
    local old, new = options.checkpoint.about.settings[key[1]], options.given[key[1]]
    if key.fixed and old ~= nil and new ~= nil and values.format(old) ~= values.format(new) then
      local problem = "%s is %s in %s and cannot become %s on resuming; start a new run from it with --weights"
      mistake.raise(problem, key[1], values.format(old), options.checkpoint.path, values.format(new))
    end
  end
end

return origin
