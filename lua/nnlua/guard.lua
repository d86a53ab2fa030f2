-- Runs the user's code and reports its errors.
local core = require "nnlua.core"
local interrupt = require "nnlua.interrupt"
local mistake = require "nnlua.mistake"
local printable = require "sys.printable"

local guard = {}

local PAUSED = 75 -- the exit status of a script that has been stopped and has saved its work: EX_TEMPFAIL
local has_prompt = false

local function one_line(text) return printable((text:gsub("[\r\n]", { ["\r"] = "\\r", ["\n"] = "\\n" }))) end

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
  return (debug.traceback(printable(text), 2):gsub("\n\t%[C%]: in function 'nnlua%.core%.call'.*", ""))
end

---Ends a call's watch. If a stop has ended the call, the script saves its work and the program ends, unless that was
---Ctrl-C and there is a prompt to go to.
---@param succeeded boolean
---@param ... any
---@return boolean succeeded
---@return any ...
local function conclude(succeeded, ...)
  local cause, signal = core.stopCause()
  if cause and not succeeded and interrupt.is((...)) then
    local save = interrupt.save
    if save then
      local saved, problem = xpcall(save, describe, cause)
      if not saved then
        interrupt.unwatch()
        return false, problem
      end
    end
    if not (has_prompt and cause == "SIGINT" and require("dist").world:size() == 1) then
      if not save then io.stderr:write("nnlua: stopped by ", cause, "\n") end
      core.exit(save and PAUSED or 128 + signal)
    end
  end
  interrupt.unwatch()
  return succeeded, ...
end

---Says that a prompt will follow, so that Ctrl-C leads there and does not end the program.
function guard.expectPrompt()
  has_prompt = true
  core.protectState()
end

---Calls `f(...)`, which Ctrl-C can interrupt, and returns what pcall would. An error comes back as text: one line for a
---mistake, and with a traceback otherwise.
---@param f function
---@param ... any
---@return boolean succeeded
---@return any ...
function guard.call(f, ...) return conclude(core.call(describe, f, ...)) end

---The same for a script that the prompt will follow, which gets the locals that it has when an error strikes.
---@param script function
---@param ... any
---@return boolean succeeded
---@return any ...
function guard.callKeepingLocals(script, ...)
  local scope, source = require "nnlua.scope", debug.getinfo(script, "S").source
  return conclude(core.call(function(problem)
    scope.keepRunning(source)
    return describe(problem)
  end, script, ...))
end

return guard
