-- Runs the user's code and reports its errors.
local core = require "nnlua.core"
local mistake = require "nnlua.mistake"

local guard = {}

local function one_line(text) return (text:gsub("[\r\n]", { ["\r"] = "\\r", ["\n"] = "\\n" })) end

local function describe(problem)
  if mistake.is(problem) then
    local lines = { problem.message, table.unpack(problem.notes or {}) }
    for i, line in ipairs(lines) do lines[i] = one_line(line) end
    return table.concat(lines, "\n  ")
  end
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
function guard.call(f, ...) return core.call(describe, f, ...) end

---The same for a script that the prompt will follow, which gets the locals that it has when an error strikes.
---@param script function
---@param ... any
---@return boolean succeeded
---@return any ...
function guard.callKeepingLocals(script, ...)
  local scope, source = require "nnlua.scope", debug.getinfo(script, "S").source
  return core.call(function(problem)
    scope.keepRunning(source)
    return describe(problem)
  end, script, ...)
end

return guard
