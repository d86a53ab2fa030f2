-- What a run says about itself at its start and its end.
local dist = require "dist"
local launch = require "train.launch"
local sys = require "sys"
local torch = require "torch"
local yaml = require "train.yaml"

local announce = {}

---@param log train.Log
---@param options train.Options
function announce.opening(log, options)
  local info = torch.info()
  log:info("nnlua %s, %s kernels, %s", info.version, info.kernels, dist.layout())
  log:info("Arguments: %s", options.words[1] and launch.line(options.words) or "none")
  if options.flags.config_file then log:info("Loaded configuration file %s", options.flags.config_file) end
  for _, notice in ipairs(options.notices) do log:notice("%s", notice) end
  if options.demo then
    log:notice("No data was given, so this is a demo: a tiny network on generated images. --help lists the options")
  end
end

---@param log train.Log
---@param options train.Options
function announce.settings(log, options)
  log:info("Running with config:\n%s", yaml.format(options.config):sub(1, -2))
end

---@param run train.Run
---@param cause string? of a pause that was asked for from outside
function announce.ending(run, cause)
  local program = launch.command(run.options, 1)
  local folder, weights = sys.quote(run.path), sys.quote(run.path .. "/model.safetensors")

  local ending = cause and "Paused by " .. cause or run.paused and "Paused" or "Finished"
  run.log:info("%s after step %d, with a peak of %d MB in memory", ending, run.step, sys.peakMemory() // 1000000)
  run.log:print(("To resume:  %s --resume %s"):format(launch.command(run.options, dist.world:size()), folder))
  run.log:print(("To predict: %s --weights %s --predict IMAGE_OR_FOLDER"):format(program, weights))
  run.log:print(("To export:  %s --weights %s --export exported.safetensors"):format(program, weights))
end

return announce
