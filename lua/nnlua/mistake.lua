-- A user's mistake, such as a wrong path or setting. The program reports it in one line, with no traceback.
local mistake = {}

---@class nnlua.Mistake
---@field message string
---@field notes string[]? further lines
---@field lacksMemory boolean whether its reason is that memory ran out, which says nothing of the file that it names
local Mistake = { __name = "nnlua.Mistake" }

function Mistake:__tostring() return table.concat({ self.message, table.unpack(self.notes or {}) }, "\n  ") end

-- How nnlua, Lua and the C library say it.
local LACKS_OF_MEMORY = {
  "^out of memory$", "^out of memory for ", "^out of memory in ", "^not enough memory$", "^Cannot allocate memory$",
}

---Whoever passes an error on puts its own words first, so the reason follows the last colon. Only a traceback or
---the module that it was in comes after it.
---@param text string
---@return boolean
local function ends_in_lack_of_memory(text)
  local reason = text:gsub("\nstack traceback:.*", ""):gsub(" %(in [^()]*%)$", ""):gsub("^.*:%s+", "")
  for _, lack in ipairs(LACKS_OF_MEMORY) do
    if reason:find(lack) then return true end
  end
  return false
end

---A value that the format does not give as a reason, such as a file's name, may hold any words.
---@param notes string[]?
---@param format string
---@param ... any
---@return nnlua.Mistake
local function new(notes, format, ...)
  local message, has_reason = format:format(...), format == "%s" or format:find ": %%s$" ~= nil
  local lacks_memory = has_reason and ends_in_lack_of_memory(message)
  return setmetatable({ message = message, notes = notes, lacksMemory = lacks_memory }, Mistake)
end

---Raises a mistake whose message is `format:format(...)`.
---@param format string
---@param ... any
---@return any never so that `value or mistake.raise(...)` has the value's type
function mistake.raise(format, ...) return error(new(nil, format, ...)) end

---The same, with lines to show below the message.
---@param notes string[]
---@param format string
---@param ... any
function mistake.raiseWithNotes(notes, format, ...) error(new(notes, format, ...)) end

---Whether `value`, an error that was caught, is a mistake.
---@param value any
---@return boolean
function mistake.is(value)
  local class = getmetatable(value)
  return type(class) == "table" and class.__name == Mistake.__name -- by name, as the module may be loaded twice
end

---Whether an error that was caught says that memory ran out.
---@param problem any
---@return boolean
function mistake.isLackOfMemory(problem)
  if mistake.is(problem) then return problem.lacksMemory end
  return type(problem) == "string" and ends_in_lack_of_memory(problem)
end

---Raises a lack of memory again. It is for those who would take any other error for a fault in their input.
---@param problem any
function mistake.passOnLackOfMemory(problem)
  if mistake.isLackOfMemory(problem) then error(problem, 0) end
end

local function passed_on(succeeded, ...)
  if not (succeeded or mistake.is((...)) and not (...).lacksMemory) then error((...), 0) end
  return succeeded, ...
end

---Like pcall, but only a mistake is caught, and not one that a lack of memory has caused.
---@param f function
---@param ... any
---@return boolean succeeded
---@return any ... the results, or the mistake
function mistake.catch(f, ...) return passed_on(pcall(f, ...)) end

return mistake
