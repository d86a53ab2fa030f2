-- What a name typed at the prompt stands for, found without calling anything.
local scope = require "nnlua.scope"

local names = {}

-- Globals that load when they are first read.
local LIBRARIES = { "torch", "nn", "optim", "image", "data", "dist", "train", "paths", "sys", "xlua" }

---The value of a chain of names and constant indices, such as `model.modules[1]`; nil if it has none.
---@param chain string
---@return any
function names.evaluate(chain)
  local skeleton = chain:gsub("%[%-?[%w_]+%]", ""):gsub('%["[^"\\]*"%]', ""):gsub("%['[^'\\]*'%]", "")
  local getter = skeleton:find "^[%a_][%w_.]*$" and load("return " .. chain, "=stdin", "t", scope.variables)
  local found, value = pcall(getter or error)
  if found then return value end
end

---@param holder any
---@param keys table<string, true>
local function add_keys(holder, keys)
  local seen = {}
  while type(holder) == "table" and not seen[holder] do
    seen[holder] = true
    for key in pairs(holder) do -- which also loads the parts of a library that wait for their first use
      if type(key) == "string" and key:find "^[%a_][%w_]*$" then keys[key] = true end
    end
    holder = rawget(debug.getmetatable(holder) or {}, "__index")
  end
end

---The keys that `value` answers to: its own and its class's.
---@param value any
---@return table<string, true>
function names.keys(value)
  local keys, class = {}, debug.getmetatable(value)
  local torch, nn_core = package.loaded["torch.core"], package.loaded["nn.core"]
  add_keys(value, keys)
  if value == scope.variables then
    add_keys(_G, keys)
    for _, name in ipairs { "help", "reload", table.unpack(LIBRARIES) } do keys[name] = true end
  elseif torch and torch.functions.isTensor(value) then
    add_keys(torch.methods, keys)
  elseif class then
    add_keys(type(rawget(class, "__index")) == "table" and class.__index or class, keys)
  end
  if type(value) == "userdata" and class and class.__typename then add_keys(class, keys) end
  if nn_core and nn_core.isModule(value) then
    add_keys(nn_core.fields(value), keys)
    for _, name in pairs(value.childNames or {}) do keys[name] = true end
    keys.output, keys.gradWeight, keys.gradBias = true, keys.weight, keys.bias
  end
  return keys
end

return names
