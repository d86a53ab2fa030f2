-- What to tell the user of a run that has run out of memory.
local torch = require "torch"

local memory = {}

local EXPLANATION = "%s. Tensors may take %d MB here, by the machine, its container, ulimit -v or NNLUA_MEMORY_MB. "
  .. "A smaller --batch-size needs less, as do --recompute and --amp bf16"

---@param problem string
---@return boolean
function memory.isLacking(problem) return (problem:find "out of memory" or problem:find "not enough memory") ~= nil end

---@param problem string the first line of an error
---@return string? # nil if that is about something else
function memory.explain(problem)
  if not memory.isLacking((problem:gsub(" '.-':", ""))) then return nil end -- without the name of an image
  return EXPLANATION:format(problem:gsub("^.-%.lua:%d+: ", ""), torch.memory().limit // 1000000)
end

return memory
