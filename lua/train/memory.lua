-- What to tell the user of a run that has run out of memory.
local mistake = require "nnlua.mistake"
local torch = require "torch"

local memory = {}

local EXPLANATION = "%s. Tensors may take %d MB here, by the machine, its container, ulimit -v or NNLUA_MEMORY_MB. "
  .. "A smaller --batch-size needs less, as do --recompute and --amp bf16"

---@param problem any an error that was caught
---@return string? # one line; nil if the error is about something else
function memory.explain(problem)
  if not mistake.isLackOfMemory(problem) then return nil end
  local text = tostring(problem):gsub("\nstack traceback:.*", ""):gsub("%s*\n%s*", " "):gsub("^.-%.lua:%d+: ", "")
  return EXPLANATION:format(text, torch.memory().limit // 1000000)
end

return memory
