-- Stopping on a signal or at a time limit. The request arrives as an error, which unwinds the script; nnlua.guard then
-- has it save its work, and ends the program. Only the nnlua program handles signals: elsewhere nothing is watched.
local mistake = require "nnlua.mistake"

---@type nnlua.core?
local core = package.loaded["nnlua.core"]

local interrupt = {
  ---@type fun(cause: string)? saves the script's work, after it has been unwound
  save = nil,
}

---From now on SIGINT, SIGTERM, SIGUSR1 and SIGHUP ask the script to stop.
function interrupt.watch()
  interrupt.save = nil
  if core then core.watch(true) end
end

---Gives the signals their usual meaning again, and forgets any request.
function interrupt.unwatch()
  interrupt.save = nil
  if core then core.watch(false) end
end

---Asks for a stop when the program has run for this long.
---@param seconds number
function interrupt.stopAfter(seconds)
  if not core then return mistake.raise("a time limit needs the nnlua program") end
  core.stopAfter(seconds)
end

---Holds a stop back, or lets it through: at once, if one has been asked for.
---@param held boolean
---@return boolean was_held
function interrupt.hold(held) return not core or core.hold(held) end

---Whether an error is an interruption, whatever has been added to its text on the way.
---@param problem any
---@return boolean
function interrupt.is(problem)
  return (type(problem) == "string" or mistake.is(problem)) and tostring(problem):find("interrupted!", 1, true) ~= nil
end

return interrupt
