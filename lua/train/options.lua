-- Works out a run's settings. From weakest to strongest: the keys' defaults; the recipe's preset, unless there is a
-- config file; the demo's settings, or those in the weights or checkpoint; the config file; flags; KEY VALUE pairs.
local Schema = require "train.schema"
local export = require "train.export"
local flags = require "train.flags"
local idle = require "train.idle"
local interrupt = require "nnlua.interrupt"
local launch = require "train.launch"
local mistake = require "nnlua.mistake"
local origin = require "train.origin"
local results = require "train.results"
local sys = require "sys"
local times = require "train.times"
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
---@field training boolean false when evaluating, predicting, exporting or scoring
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

---Whether the flags so far leave training as the task.
---@return boolean
function Options:trains()
  local given = self.flags
  return not (given.evaluate or given.predict or given.export or given.score)
end

---What the config file or the command line gave for the key that a common flag stands for.
---@param name string such as "weights"
---@return any
function Options:givenFor(name) return self.given[self.recipe.aliases[name] or name] end

---The value of the key that a common flag stands for.
---@param name string such as "workers"
---@return any
function Options:setting(name) return self.schema:flatten(self.config)[self.recipe.aliases[name] or name] end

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
    check = function(text) return not times.period(text) and "a number of steps, or a time such as 15m" or nil end,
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
---@return boolean
local function is_demo(options)
  for _, flag in ipairs(options.recipe.flags or {}) do
    if options.flags[select(2, flags.names(flag))] and not flag.demo then return false end
  end
  if options.flags.config_file or options.checkpoint or options.weights or not options.recipe.demo then return false end
  if options.flags.download or (options:givenFor "pretrained" or "none") ~= "none" then return false end
  return not (options:givenFor "data" or options:givenFor "synthetic")
end

---@param given table<string, any> flags
local function check_score(given)
  if given.score and (given.weights or given.resume or given.evaluate or given.predict or given.export) then
    mistake.raise("--score takes results and no weights; --evaluate scores weights")
  end
end

---@param options train.Options
local function check_outputs(options)
  local given = options.flags
  given.profile = given.profile or given.run_prof and "output.prof" or nil
  results.check(given)
  if given.export then export.check(given.export) end
  if given.preview and (given.profile or not options.training) then
    mistake.raise("--preview shows training samples and stops, so it cannot go with another task")
  end
  if given.time_limit and not times.seconds(given.time_limit) then
    mistake.raise('--time-limit must be a time such as 90s, 15m, 2h or 1.5d, not "%s"', given.time_limit)
  elseif given.time_limit and (given.profile or not options.training) then
    mistake.raise("--time-limit pauses training, so it cannot go with this task")
  end
  if not given.profile then return end
  if not options.training then mistake.raise("--profile records a step of training, so it cannot go with this task") end
  if sys.isFolder(given.profile) then mistake.raise("cannot write the profile %s: it is a folder", given.profile) end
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
  check_score(given_flags)
  origin.settleResume(options)
  local given, typed = read_given(options, given_pairs)
  if recipe.translate then recipe.translate(given_flags, given, typed) end
  options.given, options.training = given, options:trains()
  check_outputs(options)

  local settings = schema:defaults()
  if not given_flags.config_file then schema:merge(settings, recipe.preset or {}) end
  schema:merge(settings, origin.inherit(options))
  if given.amp == "fp16" and settings.amp ~= "fp16" and settings.loss_scaling == "off" then
    settings.loss_scaling = "dynamic" -- small gradients would vanish in half
  end
  options.demo = is_demo(options)
  if options.demo then schema:merge(settings, recipe.demo or {}) end
  if options.checkpoint then origin.checkUnchanged(options) end
  options.config = schema:nest(schema:merge(settings, options.given))
  if given_flags.download then download(options) end
  if not alone then launch.check(options) end
  idle.notice(options)
  if recipe.check then recipe.check(options) end
  return options
end
