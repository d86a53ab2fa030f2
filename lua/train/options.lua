-- Works out a run's settings. From weakest to strongest: the keys' defaults; the recipe's preset, unless there is a
-- config file; the demo's settings, or those in the weights or checkpoint; the config file; flags; KEY VALUE pairs.
local Schema = require "train.schema"
local checkpoint = require "train.checkpoint"
local export = require "train.export"
local files = require "torch.files"
local flags = require "train.flags"
local history = require "train.history"
local interrupt = require "nnlua.interrupt"
local launch = require "train.launch"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local results = require "train.results"
local sys = require "sys"
local values = require "train.values"
local weights = require "train.weights"
local yaml = require "train.yaml"

---@class train.Recipe what a recipe tells `train.options` about itself
---@field name string
---@field summary string
---@field logger string? the name in each log line's prefix; without it, lines have no prefix
---@field scores string[]? those that the report leads with, in one chart; the higher the better
---@field keys train.Key[]
---@field aliases table<string, string> the keys that common flags stand for, and under `parent` the run folder's parent
---@field flags train.Flag[]? its own flags. One that has a key's name, or an alias, sets that key
---@field spellings table<string, string>? the original's further spellings of common flags, such as lr = "--rate"
---@field preset table<string, any>? laid over the defaults when there is no config file
---@field demo table<string, any>? the demo's settings
---@field dialect train.Dialect? of its original's config files
---@field translate fun(flags: table, given: table<string, any>, typed: table<string, any>)? edits what was given,
---before it is used. `typed` is the part from the command line. Setting `flags.evaluate` or the like chooses that task
---@field source (fun(options: train.Options): string?)? names whole-model weights when --weights does not
---@field backbone (fun(config: table): string)? names the pretrained weights that a new network starts from
---@field foreign (fun(file: train.Weights): table<string, any>)? the settings that another program's file implies. With
---this, --resume also takes such a file: see `adopted`
---@field adopts torch.Format? the format of those files, unless it is PyTorch's
---@field check fun(options: train.Options)? raises mistakes and adds notices

---@class train.Options
---@field recipe train.Recipe
---@field schema train.Schema
---@field words string[] the command line, as Lua's `arg`
---@field flags table<string, any> by Lua name, such as max_steps
---@field given table<string, any> the settings from the config file and the command line
---@field config table every setting, nested by group
---@field training boolean false when evaluating, predicting or exporting
---@field demo boolean
---@field checkpoint train.Checkpoint? the one to resume
---@field weights train.Weights? the ones to use or fine-tune
---@field adopted boolean? --resume named another program's checkpoint, which the recipe finds in `weights`
---@field notices string[]
local Options = {}
Options.__index = Options

---Keeps a notice for the log, which does not exist yet.
---@param format string
---@param ... any
function Options:notice(format, ...) self.notices[#self.notices + 1] = format:format(...) end

---Settings that all recipes have. A recipe adds the other keys that flags stand for, under its original's names.
---@type train.Key[]
local COMMON_KEYS = {
  { "seed", 1 },
  { "synthetic", false, fixed = true },
  { "accumulate", 1, min = 1 },
  { "global_batch", 0, min = 0 },
  { "sync_bn", false },
  { "recompute", false },
  { "skip_bad_images", false },
  { "amp", "off", choices = { "off", "bf16", "fp16" } },
  {
    "loss_scaling",
    "off",
    check = function(text)
      local scale = tonumber(text) or 0
      local fits = text == "off" or text == "dynamic" or scale >= 2 ^ -24 and scale <= 2 ^ 64
      return not fits and "off, dynamic or a number from 2^-24 to 2^64" or nil
    end,
  },
  {
    "checkpoint_every",
    "15m",
    check = function(text) return not checkpoint.period(text) and "a number of steps, or a time such as 15m" or nil end,
  },
}

---@param options train.Options
---@param pairs_given train.Entry[]
---@return table<string, any> given
---@return table<string, any> typed those of them that are from the command line
local function read_given(options, pairs_given)
  local schema, given, typed = options.schema, {}, {}
  local file = options.flags.config_file
  if file and not next(schema:apply(given, yaml.read(file, options.recipe.dialect))) then
    options:notice("%s holds no settings", file)
  end
  for _, flag in ipairs(flags.all(options.recipe)) do
    local long, name = flags.names(flag)
    local key, value = options.recipe.aliases[name] or flag.sets or name, options.flags[name]
    if value and schema.keys[key] and not flag.key then schema:merge(typed, { [key] = value }, long) end
  end
  for name, value in pairs(schema:apply(typed, pairs_given)) do given[name] = value end
  return given, typed
end

---@param options train.Options
---@param name string a common flag
---@return any
local function given_for(options, name) return options.given[options.recipe.aliases[name] or name] end

---@param options train.Options
---@return boolean
local function is_demo(options)
  for _, flag in ipairs(options.recipe.flags or {}) do
    if options.flags[select(2, flags.names(flag))] and not flag.demo then return false end
  end
  if options.flags.config_file or options.checkpoint or options.weights or not options.recipe.demo then return false end
  if options.flags.download or (given_for(options, "pretrained") or "none") ~= "none" then return false end
  return not (given_for(options, "data") or given_for(options, "synthetic"))
end

---Reads weights, and returns the settings in them.
---@param options train.Options
---@param source string
---@param all boolean? not only those that travel with weights
---@return table<string, any> settings
---@return string path
local function read_weights(options, source, all)
  local file, settings = weights.read(source, options.recipe.name), {}
  local found = file.about.settings or options.recipe.foreign and options.recipe.foreign(file) or {}
  for name, value in pairs(found) do
    if all or (options.schema.keys[name] or {}).carried then settings[name] = value end
  end
  if not all then file.extras.optimizer = nil end -- or its tensors would stay in memory
  options.weights = file
  return settings, file.path
end

---@param given table<string, any> flags
---@return boolean
local function trains(given) return not (given.evaluate or given.predict or given.export) end

---Settles what --resume continues. A run that died before its first checkpoint starts again, with its own settings.
---@param options train.Options
local function settle_resume(options)
  local given = options.flags
  if given.resume == "auto" then
    if not given.out then mistake.raise("--resume auto needs --out, the folder to continue or to start") end
    given.resume = checkpoint.list(given.out)[1] and given.out or nil
  elseif given.resume and trains(given) and history.isUnsaved(given.resume) then
    options:notice("The run in %s has no checkpoint yet, so it starts again", given.resume)
    given.out, given.config_file = given.out or given.resume, given.config_file or given.resume .. history.CONFIG
    given.resume = nil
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
---@return string? path
local function inherit(options)
  local recipe, source = options.recipe, given_for(options, "weights") or ""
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
    return options.checkpoint.about.settings, resume
  end
  source = source ~= "" and source or recipe.source and recipe.source(options)
  if source then return read_weights(options, source) end
  if not options.training then mistake.raise("--evaluate, --predict and --export need weights: give --weights FILE") end
  return {}
end

---@param options train.Options
local function check_outputs(options)
  local given = options.flags
  given.profile = given.profile or given.run_prof and "output.prof" or nil
  results.check(given)
  if given.export then export.check(given.export) end
  if given.preview and (given.profile or given.score or not options.training) then
    mistake.raise("--preview shows training samples and stops, so it cannot go with another task")
  end
  if given.time_limit and not checkpoint.seconds(given.time_limit) then
    mistake.raise('--time-limit must be a time such as 90s, 15m, 2h or 1.5d, not "%s"', given.time_limit)
  elseif given.time_limit and not options.training then
    mistake.raise("--time-limit pauses training, so it cannot go with this task")
  end
  if not given.profile then return end
  if not options.training then mistake.raise("--profile records a step of training, so it cannot go with this task") end
  if sys.isFolder(given.profile) then mistake.raise("cannot write the profile %s: it is a folder", given.profile) end
end

---@param options train.Options
local function check_unchanged(options)
  for _, key in ipairs(options.schema.list) do
    local old, new = options.checkpoint.about.settings[key[1]], options.given[key[1]]
    if key.fixed and old ~= nil and new ~= nil and values.format(old) ~= values.format(new) then
      local problem = "%s is %s in %s and cannot become %s on resuming; start a new run from it with --weights"
      mistake.raise(problem, key[1], values.format(old), options.checkpoint.path, values.format(new))
    end
  end
end

---Does --download, and ends the program.
---@param options train.Options
local function download(options)
  local held, backbone = options.checkpoint or options.weights, options.recipe.backbone
  local source = held and held.path or backbone and backbone(options.config) or "none"
  if source == "none" or source == "" then
    print "This command starts from random weights, so there is nothing to download; see --pretrained"
  else
    local path = weights.locate(source)
    if not sys.isFile(path) then mistake.raise("the pretrained weights %s do not exist", path) end
    print("The weights are in " .. path)
  end
  os.exit(true)
end

---Works out a run's settings from its defaults, weights or checkpoint, config file and command line.
---@param recipe train.Recipe
---@param words string[] the command line, as Lua's `arg`
---@param alone boolean? the other ranks of a job take no part
---@return train.Options
return function(recipe, words, alone)
  if not alone then interrupt.watch() end
  local keys = table.move(recipe.keys, 1, #recipe.keys, 1, {})
  local schema = Schema(table.move(COMMON_KEYS, 1, #COMMON_KEYS, #keys + 1, keys))
  local given_flags, given_pairs = flags.parse(words, recipe, schema)
  ---@type train.Options
  local options = setmetatable({
    recipe = recipe,
    schema = schema,
    words = words,
    flags = given_flags,
    given = {},
    config = {},
    training = true,
    demo = false,
    notices = {},
  }, Options)
  settle_resume(options)
  local given, typed = read_given(options, given_pairs)
  if recipe.translate then recipe.translate(given_flags, given, typed) end
  options.given, options.training = given, trains(given_flags)
  check_outputs(options)

  local settings = schema:defaults()
  if not given_flags.config_file then schema:merge(settings, recipe.preset or {}) end
  schema:merge(settings, inherit(options))
  if given.amp == "fp16" and settings.amp ~= "fp16" and settings.loss_scaling == "off" then
    settings.loss_scaling = "dynamic" -- small gradients would vanish in half
  end
  options.demo = is_demo(options)
  if options.demo then schema:merge(settings, recipe.demo or {}) end
  if options.checkpoint then check_unchanged(options) end
  options.config = schema:nest(schema:merge(settings, options.given))
  if given_flags.download then download(options) end
  if not alone then launch.check(options) end
  if recipe.check then recipe.check(options) end
  return options
end
