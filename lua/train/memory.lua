-- What to tell the user of a run that has run out of memory.
local torch = require "torch"

local EXPLANATION = "%s. Tensors may take %d MB here, by the machine, its container, ulimit -v or NNLUA_MEMORY_MB. "
  .. "A smaller --batch-size needs less, as do --recompute and --amp bf16"

---@param problem string the first line of an error
---@return string? # nil if that is about something else
return function(problem)
  if not (problem:find "out of memory" or problem:find "not enough memory") then return nil end
  return EXPLANATION:format(problem:gsub("^.-%.lua:%d+: ", ""), torch.memory().limit // 1000000)
end
