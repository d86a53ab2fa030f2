local mistake = require "nnlua.mistake"

---Gives up an export, naming the module at fault.
---@param place onnx.Place?
---@param format string
---@param ... any
---@return any never
return function(place, format, ...)
  local where = place and (" (in %s, an %s)"):format(place.name == "" and "the model" or place.name, place.class)
  return mistake.raise("cannot export to ONNX: %s%s", format:format(...), where or "")
end
