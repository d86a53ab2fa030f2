-- The reference as LuaCATS definitions: a file for each library, which an editor reads as that module.
local reference = require "nnlua.reference"
local sys = require "sys"

---A type from outside the reference would be an unknown name to the editor.
---@param kind string
local function known(kind)
  return (kind:gsub("%a+%.[%w_.]+", function(name) return reference.byName[name] and name or "any" end))
end

---@param slot nnlua.Slot
local function remark(slot) return slot.text ~= "" and " # " .. slot.text or "" end

---@param add fun(format: string, ...: any)
---@param entry nnlua.Entry
---@param name string to define it under
---@param returns nnlua.Slot[]
local function add_function(add, entry, name, returns)
  local names = {}
  add("\n---%s", entry.text)
  for _, generic in ipairs(entry.generics) do add("---@generic %s", generic) end
  for i, param in ipairs(entry.params) do
    names[i] = param.name
    add("---@param %s %s%s", param.name, known(param.type), remark(param))
  end
  for _, result in ipairs(returns) do
    add("---@return %s%s%s", known(result.type), result.name and " " .. result.name or "", remark(result))
  end
  for _, overload in ipairs(entry.overloads) do add("---@overload %s", known(overload)) end
  add("function %s(%s) end", name, table.concat(names, ", "))
end

---@param add fun(format: string, ...: any)
---@param entry nnlua.Entry
local function add_class(add, entry)
  add("\ndo\n---%s\n---@class %s%s", entry.text, entry.name, entry.parent and ": " .. known(entry.parent) or "")
  for _, operator in ipairs(entry.operators or {}) do add("---@operator %s", operator) end
  for _, field in ipairs(entry.fields) do add("---@field %s %s%s", field.name, known(field.type), remark(field)) end
  add "local class = {}"
  for _, method in ipairs(entry.members) do add_function(add, method, "class:" .. method.key, method.returns) end
  add "end"
  if not entry.params then return end
  add_function(add, entry, entry.name, entry.returns[1] and entry.returns or { { type = entry.name, text = "" } })
end

---@param library nnlua.Entry
local function define(library)
  local lines, tables = {}, { [library.name] = true }
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local variable = (_G[library.name] and "" or "local ") .. library.name
  add("---@meta %s\n\n---%s\n---@class %s\n%s = {}", library.name, library.text, library.name, variable)
  for _, entry in ipairs(library.members) do
    local holder = entry.name:match "^(.*)%."
    if not tables[holder] and (entry.params or entry.kind == "value") then
      tables[holder] = true
      add("\n%s = {}", holder)
    end
    if entry.kind == "class" then
      add_class(add, entry)
    elseif entry.kind == "alias" then
      add("\n---@alias %s %s", entry.name, known(entry.type))
    elseif entry.params then
      add_function(add, entry, entry.name, entry.returns)
    else
      add("\n---%s\n---@type %s\n%s = nil", entry.text, known(entry.type or "any"), entry.name)
    end
  end
  add("\nreturn %s\n", library.name)
  return table.concat(lines, "\n")
end

---@param folder string
return function(folder)
  sys.makeFolder(folder)
  for _, library in ipairs(reference.libraries) do
    sys.replace(("%s/%s.d.lua"):format(folder, library.name), define(library))
  end
end
