-- Checks of the option tables that the library's constructors take. Errors blame the constructor's caller.
local options = {}

---Refuses anything but a table whose keys are among `known`.
---@param given any
---@param known string[]
function options.check(given, known)
  local list = table.concat(known, ", ")
  if type(given) ~= "table" then error("expected a table of options: " .. list, 3) end
  local allowed = {}
  for _, key in ipairs(known) do allowed[key] = true end
  for key in pairs(given) do
    if not allowed[key] then error(("there is no option '%s'; the options are %s"):format(key, list), 3) end
  end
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
