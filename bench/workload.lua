-- Makes the training step that a command line names.
local mistake = require "nnlua.mistake"

local workload = {}

---@param name string
---@return boolean # whether it is a file of workloads/, rather than a classifier
function workload.exists(name)
  return name:find "^[%w_]+$" ~= nil and package.searchpath("bench.workloads." .. name, package.path) ~= nil
end

---@param make function
---@param name string
---@return integer
local function place_of_parameter(make, name)
  local names = {}
  for place = 1, debug.getinfo(make, "u").nparams do
    names[place] = debug.getlocal(make, place)
    if names[place] == name then return place end
  end
  return mistake.raise("this workload takes no '%s', only %s", name, table.concat(names, ", "))
end

---@param name string? a workload, or a classifier for `classify`
---@param ... string the workload's arguments, in order or as NAME=VALUE. All take amp=TYPE and recompute=yes
---@return fun() step
---@return nn.Module[] modules
function workload.make(name, ...)
  name = name or mistake.raise "name a workload or a classifier"
  if not workload.exists(name) then return workload.make("classify", name, ...) end
  local make, arguments, common = require("bench.workloads." .. name), {}, { amp = "off", recompute = "no" }
  for place, word in ipairs { ... } do
    local key, value = word:match "^(%a+)=(.*)$"
    if common[key] then
      common[key] = value
    else
      arguments[key and place_of_parameter(make, key) or place] = value or word
    end
  end
  local step, modules = make(table.unpack(arguments, 1, debug.getinfo(make, "u").nparams))
  modules[1]:autocast(common.amp):recompute(common.recompute == "yes")
  return step, modules
end

return workload
