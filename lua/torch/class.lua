-- Torch7's classes.
---@class torch
local torch = require("torch.core").functions

---@type table<string, table>
local classes = {}

---A class's own metatable: calling the class makes an instance, and what it lacks comes from its parent.
---@param parent table?
local function class_metatable(parent)
  return {
    __index = parent,
    __newindex = function(class, key, value) -- Torch7 spells a metamethod __tostring__
      local metamethod = type(key) == "string" and not key:find "index" and key:match "^(__%l+)__$"
      if metamethod and not class[metamethod] then
        rawset(class, metamethod, function(a, ...) return a[key](a, ...) end)
      end
      rawset(class, key, value)
    end,
    __call = function(class, ...)
      local self = class.__factory and class.__factory(class, ...) or setmetatable({}, class)
      if class.__init then class.__init(self, ...) end
      return self
    end,
  }
end

---The table that "package.Name" puts its class in, and the name there.
---@param name string
---@return table, string
local function home_of(name)
  local package_name, short = name:match "^(.*)%.([^.]+)$"
  if not package_name then return _G, name end
  local home = package.loaded[package_name] or _G[package_name]
  if type(home) ~= "table" then torch.fail("class %s: no table is named '%s'", name, package_name) end
  return home, short
end

---The class of this name, if there is one. It may be in a part of a library that has yet to be loaded.
---@param name string
---@return table? class
function torch.getmetatable(name)
  local library, short = name:match "^(%l+)%.(%w+)$"
  if not classes[name] and (library == "nn" or library == "optim" or library == "torch") then
    local _ = require(library)[short]
  end
  return classes[name]
end

---Makes a table an instance of the class of this name.
---@param object table
---@param name string
---@return any object
function torch.setmetatable(object, name)
  return setmetatable(object, torch.getmetatable(name) or torch.fail("no class is named '%s'", name))
end

---Defines a class, and stores it under its name: "nn.Gate" becomes `nn.Gate`. Calling it runs its `__init`.
---@param name string
---@param parent_name (string|table)? or `home`, if there is no parent
---@param home table? where to store it instead
---@return any class
---@return any parent
function torch.class(name, parent_name, home)
  local short = name:match "[^.]+$"
  if type(parent_name) == "table" then parent_name, home = nil, parent_name end
  if not home then home, short = home_of(name) end
  local parent = parent_name and torch.getmetatable(parent_name)
  if parent_name and not parent then torch.fail("class %s: no class is named '%s'", name, parent_name) end

  local class = {}
  for key, value in pairs(parent or {}) do -- Lua looks metamethods up raw, so they must be copied
    if type(key) == "string" and key:find "^__%l+$" and key ~= "__init" then class[key] = value end
  end
  if type(class.__index) ~= "function" then class.__index = class end
  class.__name, class.__typename = name, name
  home[short] = setmetatable(class, class_metatable(parent)) -- first, as it may load a built-in class of this name
  classes[name] = class
  return class, parent
end

---The class name of an object or tensor.
---@param value any
---@return string?
function torch.typename(value)
  if torch.isTensor(value) then return value:type() end
  local class = getmetatable(value)
  return type(class) == "table" and rawget(class, "__typename") or nil
end

---The class name, or else Lua's own type.
---@param value any
---@return string
function torch.type(value) return torch.typename(value) or type(value) end

---Whether `value` is an instance of a class or of one derived from it.
---@param value any
---@param wanted string|table a class or its name
---@return boolean
function torch.isTypeOf(value, wanted)
  if torch.isTensor(value) then return wanted == "torch.Tensor" or wanted == value:type() end
  local class = torch.typename(value) and getmetatable(value)
  while class and class ~= wanted and class.__typename ~= wanted do
    class = getmetatable(class).__index
  end
  return class ~= nil
end
