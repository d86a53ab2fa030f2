-- Checks of the option tables that the library's constructors take. Errors blame the constructor's caller.
local with_defaults = require "torch.options"

local options = {}

---Refuses anything but a table whose keys are among `known`, or nothing.
---@generic T
---@param owner string for the error
---@param given T
---@param known string[]
---@return T given
function options.check(owner, given, known)
  local defaults = {}
  for _, key in ipairs(known) do defaults[key] = false end
  with_defaults(owner, given, defaults)
  return given or {}
end

---@param given table
---@param key string
---@param least integer
---@param default integer?
---@return integer
function options.integer(given, key, least, default)
  local value = given[key]
  if value == nil then value = default end
  local integer = type(value) == "number" and math.tointeger(value)
  if integer and integer >= least then return integer end
  local bound = least > math.mininteger and (" of at least %d"):format(least) or ""
  error(("%s must be an integer%s, not %s"):format(key, bound, value), 3)
end

return options
