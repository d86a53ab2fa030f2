-- One run of a recipe, from its start to its end; train.loop has the methods for its steps. Every rank makes the same
-- calls, and only the first has a folder to write to and a log that speaks.
local BadFiles = require "train.bad_files"
local Batching = require "train.batching"
local Folder = require "train.folder"
local Guard = require "train.guard"
local Log = require "train.log"
local Meter = require "train.meter"
local Monitor = require "train.monitor"
local Progress = require "train.progress"
local Saver = require "train.saver"
local announce = require "train.announce"
local checkpoint = require "train.checkpoint"
local detect_anomaly = require "train.anomaly"
local dist = require "dist"
local export = require "train.export"
local inference = require "train.inference"
local interrupt = require "nnlua.interrupt"
local memory = require "train.memory"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local preview = require "train.preview"
local resume = require "train.resume"
local times = require "train.times"
local torch = require "torch"

local WARM_STEPS = 5 -- before the one that is profiled

---@class train.Parts everything that training changes, by name; each has the methods `state` and `loadState`. One
---that has the method `weights` holds other weights for the model, which are also saved as <name>.safetensors
---@field model nn.Module
---@field loader data.Source
---@field [string] any

---@class train.Run
---@field options train.Options
---@field log train.Log
---@field folder train.Folder? on the first rank
---@field path string of the folder, once it is open
---@field batching train.Batching
---@field parts train.Parts
---@field classes string[]?
---@field best number? the best score so far
---@field held_out torch.Tensor? stands for the photos that were set aside to validate on, for checkpoints to keep
---@field saved string? the latest checkpoint
---@field failure string? what `finish` raises, if some of the work could not be done
---@field bad_files train.BadFiles
---@field guard train.Guard
---@field private monitor train.Monitor? on the first rank
---@field private progress train.Progress
---@field private saver train.Saver
---@field private parallel dist.Parallel
---@field private profiled integer? the step that --profile records, and the run's last
local Run = require "train.loop"
Run.__index = Run

---What a file of this run says of itself.
---@param kind "checkpoint"|"weights"
---@return train.About
function Run:describe(kind)
  local options = self.options
  local settings = options.schema:flatten(options.config, kind == "weights" and "carried" or nil)
  options.schema:makeAbsolute(settings) -- to resume from any folder
  return checkpoint.describe(kind, options.recipe.name, self.classes, settings)
end

---The value of the key that a common flag stands for.
---@param name string such as "workers"
---@return any
function Run:setting(name) return self.options:setting(name) end

---Has the first rank write the demo's dataset into the run folder.
---@param write fun(folder: string)
---@return string folder
function Run:demoFolder(write)
  return dist.world:onFirst(function()
    local folder = self.folder:open() .. "/demo-data"
    write(folder)
    return folder
  end)
end

Run.infer = inference
Run.preview = preview

---Opens the run folder, and records the settings there and in the log. `start` does this for training.
---@return string path
function Run:open()
  self.path = dist.world:onFirst(function()
    self.folder:saveConfig()
    if self.options.training then announce.settings(self.log, self.options) end
    return self.folder.path
  end)
  return self.path
end

---Works out the size of an update, and this rank's shares of it. The loader's sampler must go through the result.
---@param grain data.Grain? what one rank's batch must be, for its statistics and mining to work alone
---@return train.Batching
function Run:divide(grain)
  self.batching = Batching(self.options, grain or { unit = 1, least = 1 })
  self.log:info("%s", self.batching:describe())
  return self.batching
end

---Gives the model its precision and recomputation, and has the ranks train the modules among the parts together.
---@private
function Run:prepareModules()
  local parts, cfg = self.parts, self.options.config
  if cfg.amp ~= "off" then parts.model:autocast(cfg.amp) end
  if cfg.recompute then parts.model:recompute() end
  local modules, prefixes = { parts.model }, { "" }
  for _, name in ipairs(nested.keys(parts)) do
    if name ~= "model" and torch.isTypeOf(parts[name], "nn.Module") then
      modules[#modules + 1], prefixes[#modules + 1] = parts[name], name .. "."
    end
  end
  self.guard = Guard(cfg.loss_scaling, modules, prefixes, self.log)
  self.parallel = dist.parallelize(modules, { syncBatchNorm = cfg.sync_bn })
end

---The other tasks may share a folder with a run, so a recipe that passed over their flags would overwrite it.
---@param flags table<string, any>
local function refuse_other_tasks(flags)
  if flags.preview then mistake.raise("--preview needs a recipe that calls run:preview") end
  for _, flag in ipairs { "check-data", "evaluate", "predict", "export", "score" } do
    if flags[flag:gsub("-", "_")] then
      mistake.raise("--%s needs a recipe that does it, and this one has gone on to run:start, which trains", flag)
    end
  end
end

---Names what checkpoints must hold, and restores all of it if the run is being resumed. The modules among the parts
---become data-parallel, and the model follows --amp and --recompute.
---@param parts train.Parts
---@param classes string[]? the name of each label
function Run:start(parts, classes)
  if not (parts.model and parts.loader) or parts.run then error("parts need a model and a loader, and no run", 2) end
  if not self.batching then error("the loader's sampler must come from run:divide", 2) end
  refuse_other_tasks(self.options.flags)
  self.parts, self.classes = parts, classes
  self:prepareModules()
  if self.options.checkpoint then resume.restore(self, self.options.checkpoint) end
  local flags = self.options.flags
  self.profiled = flags.profile and math.min(self.step + WARM_STEPS + 1, flags.max_steps or math.maxinteger)
  if self.profiled and self.profiled <= self.step then
    mistake.raise("--profile needs a step to record, and --max-steps %d leaves none", flags.max_steps)
  end
  dist.world:agree("the data", { classes = classes, batches = #parts.loader, step = self.step })
  self:open()
  self.saver = Saver(self)
  if self.profiled then return end
  dist.world:onFirst(function() self.monitor:begin() end)
  interrupt.hold(true) -- until the loop has marked its place
  interrupt.save = function(cause) self:pause(cause) end
  if flags.time_limit then interrupt.stopAfter(assert(times.seconds(flags.time_limit))) end
end

---Adds an evaluation to metrics.jsonl. In training, the weights with the highest `scores[key]` become best.safetensors.
---@param scores table<string, number>
---@param key string
---@param scored table<string, torch.Tensor>? those weights, if they are not the model's own
function Run:recordScores(scores, key, scored)
  dist.world:onFirst(function()
    if self.parts then
      scores.epoch, scores.after_step = self.epoch, self.step
      self.saver:keepBest(scores[key], scored)
    end
    self.folder:addMetrics(scores)
    self.monitor:addScores(scores)
  end)
end

---Replaces the pictures in the report, from the next `recordScores` on. Only the first rank calls `draw`.
---@param draw fun(): report.Figure[]
function Run:show(draw)
  dist.world:onFirst(function() self.monitor:show(draw) end)
end

---Saves a checkpoint, and model.safetensors.
---@param epoch integer? the epoch that has just ended, for a checkpoint that is kept longer
function Run:checkpoint(epoch) self.saver:checkpoint(epoch) end

---@class train.Signature what ONNX needs to know of a model
---@field shape integer[] of one input, without the batch
---@field convention table<string, any>? how an image becomes that input, for the file's metadata
---@field outputs string[]? their names
---@field freeSize boolean? whether the height and width may vary

---Writes a model for --export, with its architecture, classes and preprocessing.
---@param model nn.Module
---@param classes string[]?
---@param signature train.Signature?
function Run:export(model, classes, signature)
  local path = self.options.flags.export
  self.classes = classes
  dist.world:onFirst(function()
    local about, given = self:describe("weights"), signature or {}
    local is_onnx = path:lower():find("%.onnx$")
    if is_onnx and not signature then mistake.raise("cannot export to %s: the recipe gives no input shape", path) end
    about.input = is_onnx and given.convention or nil
    local shape = { 1, table.unpack(given.shape or {}) }
    export.write(path, model, about, shape, { outputs = given.outputs, freeSize = given.freeSize })
  end)
  self.log:info("Exported %s", path)
end

---Which checkpoint remains, for the message of a run that cannot go on.
---@return string
function Run:describeSaved()
  return self.saved and "the last good checkpoint is " .. self.saved or "there is no checkpoint yet"
end

---Ends training because something is not finite. On the first rank, which must have written its report before another
---ends the job.
---@param step integer
---@param what string
function Run:fail(step, what)
  local advice = "A lower --lr may help, and --detect-anomaly finds the op"
  local problem = ("training stopped at step %d because %s; %s. %s"):format(step, what, self:describeSaved(), advice)
  self.monitor:close(problem)
  mistake.raise("%s", problem)
end

---Saves a run that a signal or its time limit has unwound. On the first rank.
---@private
---@param cause string
function Run:pause(cause)
  local _ <close> = self
  self.paused = true
  self.saver:saveMark(cause)
  announce.ending(self, cause)
  self.monitor:close()
end

---Ends the run. After training, saves a checkpoint and says how to go on from it.
function Run:finish()
  interrupt.hold(true)
  if self.parts then
    if not self.profiled then self:checkpoint() end
    self.parts.loader:close()
    if not self.profiled then announce.ending(self) end
  end
  self.bad_files:conclude()
  if self.monitor then self.monitor:close() end
  self.log:close()
  if self.folder then self.folder:close() end
  interrupt.unwatch()
  if self.failure then mistake.raise("%s", self.failure) end
end

---With `local run <close>`, the report tells of any error that ends the recipe, and a lack of memory is explained.
---@param problem any
function Run:__close(problem)
  self.log:status(nil)
  if not problem or interrupt.is(problem) then return end
  local line = tostring(problem):match "[^\n]*"
  local lack = memory.explain(problem)
  if self.monitor then pcall(self.monitor.close, self.monitor, lack or line) end -- a full disk must not hide the error
  if lack then mistake.raise("%s%s", lack, self.saved and "; " .. self:describeSaved() or "") end
end

---One run of a recipe. The recipe writes the loop; the run counts its steps, records them, saves checkpoints, pauses
---and resumes.
---@param options train.Options
---@return train.Run
return function(options)
  local is_first = dist.world:rank() == 0
  local log = Log(options.recipe.logger, not is_first)
  ---@class train.Run
  local self = setmetatable({ options = options, log = log, folder = is_first and Folder(options, log) or nil }, Run)
  self.step, self.epoch, self.paused, self.seconds, self.progress = 0, 1, false, Meter(), Progress(log)
  self.waits, self.monitor = Meter(), is_first and Monitor(self) or nil
  self.bad_files = BadFiles(self)
  detect_anomaly(self)
  announce.opening(log, options)
  return self
end
