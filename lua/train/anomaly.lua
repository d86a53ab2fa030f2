-- --detect-anomaly in a run, which gives the report its step and a place in the run folder.
local counted = require "sys.counted"
local dist = require "dist"
local nn = require "nn"

---@param run train.Run
return function(run)
  local by_program = package.loaded["nn.anomaly"] and require("nn.anomaly").isOn()
  if not (run.options.flags.detect_anomaly or by_program) then return end
  local name = dist.world:size() > 1 and "anomaly-rank" .. dist.world:rank() or "anomaly"
  nn.detectAnomaly {
    path = function() return ("%s/%s.safetensors"):format(run.path or ".", name) end,
    overflow = run.options.config.loss_scaling ~= "off",
    when = function() return ("with %s done"):format(counted(run.step, "step")) end,
  }
end
