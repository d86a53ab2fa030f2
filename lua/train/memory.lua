-- What to tell the user of a run that has run out of memory.

---@return string
local function describe_limit()
  local limits <close> = io.open "/proc/self/limits"
  local bytes = limits and limits:read("a"):match "Max address space +(%d+)"
  return bytes and (" under a limit of %d MB (ulimit -v), half of which is for tensors"):format(bytes // 1000000) or ""
end

---@param problem string the first line of an error
---@return string? # nil if that is about something else
return function(problem)
  if not (problem:find "out of memory" or problem:find "not enough memory") then return nil end
  local advice = "A smaller --batch-size needs less, as do --recompute and --amp bf16"
  return ("%s%s. %s"):format(problem:gsub("^.-%.lua:%d+: ", ""), describe_limit(), advice)
end
