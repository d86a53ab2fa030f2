-- A user's mistake, such as a wrong path or setting. The program reports it in one line, with no traceback.
local mistake = {}

---@class nnlua.Mistake
---@field message string
---@field notes string[]? further lines
local Mistake = { __name = "nnlua.Mistake" }

function Mistake:__tostring() return table.concat({ self.message, table.unpack(self.notes or {}) }, "\n  ") end

---Raises a mistake whose message is `format:format(...)`.
---@param format string
---@param ... any
---@return any never so that `value or mistake.raise(...)` has the value's type
function mistake.raise(format, ...)
  return error(setmetatable({ message = format:format(...) }, Mistake))
end

---The same, with lines to show below the message.
---@param notes string[]
---@param format string
---@param ... any
function mistake.raiseWithNotes(notes, format, ...)
  error(setmetatable({ message = format:format(...), notes = notes }, Mistake))
end

---Whether `value`, an error that was caught, is a mistake.
---@param value any
---@return boolean
function mistake.is(value)
  local class = getmetatable(value)
  return type(class) == "table" and class.__name == Mistake.__name -- by name, as the module may be loaded twice
end

local function passed_on(succeeded, ...)
  if not (succeeded or mistake.is((...))) then error((...), 0) end
  return succeeded, ...
end

---Like pcall, but only a mistake is caught.
---@param f function
---@param ... any
---@return boolean succeeded
---@return any ... the results, or the mistake
function mistake.catch(f, ...) return passed_on(pcall(f, ...)) end

return mistake
