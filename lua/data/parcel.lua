-- Carries a value, with all that it refers to, to another Lua state. Tables and functions are written out as a string;
-- tensors and lists travel beside it, shared; modules go by name. Each value starts with a letter for its kind.
local core = require "data.core"
local find_origins = require "data.origins"
local mistake = require "nnlua.mistake"
local torch = require "torch"

local parcel = {}

---@class data.Packer
---@field pieces string[]
---@field objects any[] the tables, functions and shared values met so far
---@field numbers table<any, integer> their places in `objects`
---@field cells table<lightuserdata, integer[]> for each upvalue met, its first function's number and its place there
---@field shared any[]
---@field origins table<any, string[]>
---@field globals {name: string, value: any}[] those that the functions may read
---@field mentioned table<string, boolean>
---@field trail table? the way to the value being written, from that end
local Packer = {}
Packer.__index = Packer

function Packer:write(format, ...) self.pieces[#self.pieces + 1] = string.pack(format, ...) end

-- A function can only read a global whose name is among its constants, where a length byte precedes it.
function Packer:note_globals(code, environment)
  for name, value in next, environment do
    if type(name) == "string" and #name < 127 and not self.mentioned[name]
      and code:find(string.char(0x81 + #name) .. name, 1, true) then
      self.mentioned[name] = true
      self.globals[#self.globals + 1] = { name = name, value = value }
    end
  end
end

function Packer:put_function(fn)
  self:write("c1s", "f", string.dump(fn))
  for place = 1, debug.getinfo(fn, "u").nups do
    local upvalue, value = debug.getupvalue(fn, place)
    local cell = debug.upvalueid(fn, place)
    local holder = self.cells[cell]
    if upvalue == "_ENV" and type(value) == "table" or rawequal(value, _G) then
      self:note_globals(string.dump(fn, true), value)
      self:write("c1", "g")
    elseif holder then
      self:write("c1jj", "j", holder[1], holder[2])
    else
      self.cells[cell] = { self.numbers[fn], place }
      self:write("c1", "=")
      self:put(value, "upvalue '%s'", upvalue)
    end
  end
end

function Packer:put_table(t)
  self:write("c1", "t")
  for key, value in next, t do
    self:put(key, "a key")
    self:put(value, "field '%s'", key)
  end
  self:put(nil)
  self:put(debug.getmetatable(t), "the metatable")
end

function Packer:whereabouts()
  local steps, step = {}, self.trail
  while step do
    steps[#steps + 1], step = step.role:format(step.name), step.holder
  end
  return table.concat(steps, " of ")
end

function Packer:put_object(value)
  local kind, origin = type(value), self.origins[value]
  self.objects[#self.objects + 1] = value
  self.numbers[value] = #self.objects
  if origin then
    self:write("c1ss", "m", origin[1], origin[2] or "")
  elseif torch.isTensor(value) or core.isList(value) then
    self.shared[#self.shared + 1] = value
    self:write("c1j", "x", #self.shared)
  elseif kind == "table" then
    self:put_table(value)
  elseif kind == "function" and debug.getinfo(value, "S").what ~= "C" then
    self:put_function(value)
  else
    local class = debug.getmetatable(value) or {}
    local what = kind == "function" and "C function" or kind == "thread" and "coroutine" or class.__name or kind
    mistake.raise("loader workers cannot copy or share %s: it is a %s", self:whereabouts(), what)
  end
end

-- `role`, formatted with `name`, says what the value is to the one that holds it.
function Packer:put(value, role, name)
  local kind = math.type(value) or type(value)
  if kind == "nil" then
    self:write("c1", "-")
  elseif kind == "boolean" then
    self:write("c1", value and "y" or "n")
  elseif kind == "integer" then
    self:write("c1j", "i", value)
  elseif kind == "float" then
    self:write("c1n", "d", value)
  elseif kind == "string" then
    self:write("c1s", "s", value)
  elseif self.numbers[value] then
    self:write("c1j", "r", self.numbers[value])
  else
    self.trail = { role = role, name = name, holder = self.trail }
    self:put_object(value)
    self.trail = self.trail.holder
  end
end

function Packer:forget_since(pieces, objects)
  for i = #self.pieces, pieces + 1, -1 do self.pieces[i] = nil end
  for i = #self.objects, objects + 1, -1 do self.numbers[table.remove(self.objects, i)] = nil end
  for cell, holder in pairs(self.cells) do
    if holder[1] > objects then self.cells[cell] = nil end
  end
end

-- The name may only be that of a field, so a global that cannot travel is an error only if it is read.
function Packer:put_global(global)
  self:put(global.name)
  local pieces, objects = #self.pieces, #self.objects
  local ok, failure = pcall(self.put, self, global.value, "the global '%s'", global.name)
  if not ok then
    if not mistake.is(failure) then error(failure, 0) end
    self:forget_since(pieces, objects)
    self.trail = nil
    self:put(nil)
    self:put(tostring(failure))
  end
end

---Packs values, and the globals that their functions name. What cannot travel is a mistake that names it.
---@param values {name: string, value: any}[]
---@return string packed, any[] shared
function parcel.pack(values)
  local packer = setmetatable({
    pieces = {}, objects = {}, numbers = {}, cells = {}, shared = {}, origins = find_origins(), globals = {},
    mentioned = {},
  }, Packer)
  packer:put(#values)
  for _, each in ipairs(values) do packer:put(each.value, "%s", each.name) end
  for _, global in ipairs(packer.globals) do packer:put_global(global) end -- which may add more
  packer:put(nil)
  return table.concat(packer.pieces), packer.shared
end

---@class data.Unpacker
---@field packed string
---@field position integer
---@field objects any[]
---@field shared any[]
local Unpacker = {}
Unpacker.__index = Unpacker

function Unpacker:read(format)
  local value
  value, self.position = string.unpack(format, self.packed, self.position)
  return value
end

function Unpacker:remember(object)
  self.objects[#self.objects + 1] = object
  return object
end

function Unpacker:get_function()
  local fn = self:remember(assert(load(self:read "s", "=parcel", "b")))
  for place = 1, debug.getinfo(fn, "u").nups do
    local how = self:read "c1"
    if how == "j" then
      debug.upvaluejoin(fn, place, self.objects[self:read "j"], self:read "j")
    else
      debug.setupvalue(fn, place, how == "g" and _G or self:get())
    end
  end
  return fn
end

function Unpacker:get_table()
  local t = self:remember {}
  for key in self.get, self do t[key] = self:get() end
  return setmetatable(t, self:get())
end

function Unpacker:get_module()
  local name, key = self:read "s", self:read "s"
  local module = require(name)
  if key == "" then return self:remember(module) end
  if module[key] == nil then mistake.raise("loader workers require '%s' afresh, and it then has no '%s'", name, key) end
  return self:remember(module[key])
end

local GETTERS = {
  ["-"] = function() return nil end,
  y = function() return true end,
  n = function() return false end,
  i = function(self) return self:read "j" end,
  d = function(self) return self:read "n" end,
  s = function(self) return self:read "s" end,
  r = function(self) return self.objects[self:read "j"] end,
  x = function(self) return self:remember(self.shared[self:read "j"]) end,
  f = Unpacker.get_function,
  t = Unpacker.get_table,
  m = Unpacker.get_module,
}

---@return any
function Unpacker:get() return GETTERS[self:read "c1"](self) end

---Rebuilds what `parcel.pack` was given.
---@param packed string
---@param shared any[] this state's views of the shared values
---@return any[] values
---@return table<string, any> globals
---@return table<string, string> refusals why the other globals are missing
function parcel.unpack(packed, shared)
  local unpacker = setmetatable({ packed = packed, position = 1, objects = {}, shared = shared }, Unpacker)
  local values, globals, refusals = {}, {}, {}
  for i = 1, unpacker:get() do values[i] = unpacker:get() end
  for name in unpacker.get, unpacker do
    globals[name] = unpacker:get()
    if globals[name] == nil then refusals[name] = unpacker:get() end
  end
  return values, globals, refusals
end

return parcel
