-- An original's keys and flags that change nothing here. They are accepted, so that its files and commands still work.
local flags = require "train.flags"
local values = require "train.values"

local idle = { ON_CPU = "nnlua runs on the CPU" }

---Adds a notice for each flag with the field `idle` that was given, and each such key that is not at its default.
---@param options train.Options
function idle.notice(options)
  local function notice(name, value, why) options:notice("%s %s is ignored: %s", name, values.format(value), why) end
  for _, key in ipairs(options.schema.list) do
    local value = options.given[key[1]]
    if key.idle and value ~= nil and value ~= key[2] then notice(key[1], value, key.idle) end
  end
  for _, flag in ipairs(options.recipe.flags or {}) do
    local long, name = flags.names(flag)
    if flag.idle and options.flags[name] then notice(long, options.flags[name], flag.idle) end
  end
end

return idle
