local torch = require "torch"

---Lays a table of options over its defaults, refusing a name that has none: a misspelt option must not pass unseen.
---A default of `false` also serves for an option that is usually absent.
---@param owner string for the error
---@param given table?
---@param defaults table
---@return table
return function(owner, given, defaults)
  if given ~= nil and type(given) ~= "table" then torch.fail("%s: options are a table, not %s", owner, given) end
  local options, names, unknown = {}, {}, {}
  for name, default in pairs(defaults) do
    options[name], names[#names + 1] = default, name
  end
  for name, value in pairs(given or {}) do
    if defaults[name] == nil then unknown[#unknown + 1] = tostring(name) end
    options[name] = value
  end
  if #unknown > 0 then
    table.sort(names)
    table.sort(unknown)
    torch.fail("%s has no option '%s'; it takes %s", owner, unknown[1], table.concat(names, ", "))
  end
  return options
end
