-- Runs the user's code and reports its errors.
local core = require "nnlua.core"
local mistake = require "nnlua.mistake"

local function describe(problem)
  if mistake.is(problem) then return (tostring(problem):gsub("[\r\n]", { ["\r"] = "\\r", ["\n"] = "\\n" })) end
  local class = debug.getmetatable(problem)
  local has_text = type(problem) == "string" or type(problem) == "number" or class and class.__tostring
  local text = has_text and tostring(problem) or ("(error object is a %s value)"):format(type(problem))
  -- The frames from `core.call` down are the program's own.
  return (debug.traceback(text, 2):gsub("\n\t%[C%]: in function 'nnlua%.core%.call'.*", ""))
end

---Calls `f(...)`, which Ctrl-C can interrupt, and returns what pcall would. An error comes back as text: one line for a
---mistake, and with a traceback otherwise.
---@param f function
---@param ... any
---@return boolean succeeded
---@return any ...
return function(f, ...)
  return core.call(describe, f, ...)
end
