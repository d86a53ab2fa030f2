-- Sets up the fresh Lua state of a loader worker.
local mistake = require "nnlua.mistake"
local parcel = require "data.parcel"
local producer = require "data.producer"

local function install_globals(globals, refusals)
  local missing = getmetatable(_G)
  local load_library = missing.__index
  function missing.__index(t, name)
    if refusals[name] then mistake.raise("%s", refusals[name]) end
    return load_library(t, name)
  end
  for name, value in pairs(globals) do
    if rawget(_G, name) == nil then rawset(_G, name, value) end
  end
end

---@param packed string the samples and the transform
---@param shared any[]
---@return fun(number: integer): any
return function(packed, shared)
  rawset(os, "exit", function() error("a loader worker cannot end the program; raise an error instead", 2) end)
  local values, globals, refusals = parcel.unpack(packed, shared)
  install_globals(globals, refusals)
  return producer(values[1], values[2])
end
