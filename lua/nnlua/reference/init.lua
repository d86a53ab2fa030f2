-- The entries of the API reference. The running libraries say what is public, and their annotations describe it. The
-- help, the manual's pages and the editors' definitions are three ways of writing these out.
local annotations = require "nnlua.reference.annotations"
local sources = require "nnlua.reference.sources"
local torch = require "torch"

---@class nnlua.Entry
---@field name string such as "nn.Linear" or "nn.Module:forward"
---@field key string its last part
---@field kind "library"|"class"|"function"|"method"|"value"|"alias"
---@field text string empty if the source has no description
---@field params nnlua.Slot[]? of a function, or of a class that can be called
---@field returns nnlua.Slot[]
---@field overloads string[]
---@field generics string[]
---@field type string? of a value or alias
---@field parent string?
---@field fields nnlua.Slot[]? of a class
---@field operators string[]?
---@field members nnlua.Entry[] of a library or class, sorted

local reference = {
  ---@type nnlua.Entry[]
  libraries = {},
  ---@type table<string, nnlua.Entry>
  byName = {},
  ---@type table<any, nnlua.Entry>
  byValue = {},
}

local classes, by_name = sources.classes, reference.byName
local Tensor = require("torch.core").methods

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = type(key) == "string" and key:find "^%a" and key or nil end
  table.sort(keys)
  return keys
end

---@param name string
---@param kind string
---@param described table? a block, or the like
---@return nnlua.Entry
local function new_entry(name, kind, described)
  described = described or {}
  local entry = { name = name, key = name:match "[^.:]+$", kind = kind, text = described.text or "", members = {} }
  entry.params, entry.type = described.params, described.type
  for _, list in ipairs { "returns", "overloads", "generics" } do entry[list] = described[list] or {} end
  return entry
end

---A block's parameters in the order of its code, with those that it does not annotate.
---@param block nnlua.Block
---@return table
function reference.described(block)
  local params, annotated = {}, {}
  if not block.code:find "function" then return block end
  for _, param in ipairs(block.params) do annotated[param.name] = param end
  for name in (block.code:match "function[^(]*%(([^)]*)" or ""):gmatch "[%w_.]+" do
    params[#params + 1] = annotated[name] or { name = name, type = "any", text = "" }
  end
  local is_method = block.code:find "^%s*function [%w_.]+:"
  if is_method then table.insert(params, 1, { name = "self", type = "any", text = "" }) end
  return setmetatable({ params = params }, { __index = block })
end

---@param field nnlua.Slot
local function from_field(field)
  local alias = sources.aliases[field.type]
  local params, returns = annotations.signature((alias or field).type)
  local shared = params and alias and field.text ~= "" and alias.text ~= "" and " " .. alias.text or ""
  return { text = field.text .. shared, params = params, returns = returns, type = not params and field.type or nil }
end

---What a class, or the one that it extends, declares under `key`.
---@param name string?
---@param key string
---@return table?
local function declared(name, key)
  local class = classes[name]
  if not class then return nil end
  if class.secrets[key] then return { text = "", hidden = true } end
  local block = class.functions[key]
  for _, field in ipairs(class.fields) do
    if field.name == key and not (block and block.text ~= "") then return from_field(field) end
  end
  return block and reference.described(block) or declared(class.parent, key)
end

---A function of C's that a library hands on from its core.
---@param fn function
local function from_core(fn)
  for _, name in ipairs(sorted_keys(classes)) do
    local core = name:find "%.core$" and package.loaded[name] or {}
    for _, key in ipairs(sorted_keys(core)) do
      if core[key] == fn then return declared(name, key) end
    end
  end
end

---The first of the places where a value may be described that does describe it.
---@param owner string
---@param key string
---@param value any
local function describe(owner, key, value)
  local own = declared(owner, key)
  local assigned = own and own.code and not own.code:find "function" and { text = own.text } -- which has no signature
  if type(value) ~= "function" then return assigned or own end
  if own and own.text ~= "" and not assigned then return own end
  local block = annotations.of(value)
  local found = block and reference.described(block) or from_core(value)
  if assigned then return setmetatable(assigned, { __index = found }) end
  if not (found and found.text ~= "") then -- it may be another name for a method of tensors
    for _, name in ipairs { owner == "torch" and key or "", table.unpack(sorted_keys(Tensor)) } do
      local method = (name == key and owner == "torch" or Tensor[name] == value) and declared("torch.Tensor", name)
      if method and method.text ~= "" then return method end
    end
  end
  return found or own
end

---@param owner nnlua.Entry
---@param entry nnlua.Entry
---@param value any
local function enter(owner, entry, value)
  owner.members[#owner.members + 1], by_name[entry.name] = entry, entry
  if type(value) == "function" or type(value) == "table" then
    reference.byValue[value] = reference.byValue[value] or entry
  end
  return entry
end

---The parameters after the first, which is the object.
local function without_self(params) return table.move(params or {}, 2, #(params or {}), 1, {}) end

---@param value any
local function is_torch_class(value) return type(value) == "table" and rawget(value, "__typename") ~= nil end

---Whether a class only overrides a method that its parent has.
local function overrides(name, key, class)
  if is_torch_class(class) then return (getmetatable(class).__index or {})[key] ~= nil end
  local parent = name ~= "torch.Tensor" and classes[name].parent
  return parent and declared(parent, key) ~= nil
end

---@param entry nnlua.Entry
---@param class table? at run time, if it can be had
local function add_methods(entry, class)
  local static, keys = classes[entry.name] or { functions = {}, fields = {} }, {}
  for key, value in pairs(class or static.functions) do keys[key] = not class or type(value) == "function" or nil end
  entry.fields, entry.operators = {}, static.operators
  for _, field in ipairs(static.fields) do
    local first = (from_field(field).params or {})[1]
    keys[field.name] = keys[field.name] or first and first.name == "self" or nil
    entry.fields[#entry.fields + 1] = not keys[field.name] and field or nil
  end
  for _, key in ipairs(sorted_keys(keys)) do
    local described = describe(entry.name, key, class and class[key]) or {}
    local says_more = static.functions[key] and static.functions[key].text ~= ""
    if not described.hidden and (says_more or not overrides(entry.name, key, class)) then
      local method = enter(entry, new_entry(entry.name .. ":" .. key, "method", described), class and class[key])
      method.params = without_self(method.params)
    end
  end
end

---@param entry nnlua.Entry
---@param class table? at run time
local function fill_class(entry, class)
  local static = classes[entry.name] or {}
  entry.kind, entry.parent = "class", static.parent
  if entry.text == "" or entry.name == "torch.Tensor" then entry.text = static.text or "" end
  if class and is_torch_class(class) then
    local block = (class.__init or class.__factory) and annotations.of(class.__init or class.__factory)
    local described = block and reference.described(block) or {}
    entry.params, entry.overloads = without_self(described.params), described.overloads or {}
    entry.parent = (getmetatable(class).__index or {}).__typename
    if described.text and described.text ~= "" then entry.text = entry.text .. " " .. described.text end
  end
  if entry.name == "torch.Tensor" then entry.parent = nil end -- what it shares with torch is listed under both
  add_methods(entry, class)
end

---@param value any
local function holds_functions(value)
  for _, member in pairs(type(value) == "table" and value or {}) do
    if type(member) == "function" then return true end
  end
  return false
end

---@param library nnlua.Entry
---@param prefix string
---@param holder table
local function add_members(library, prefix, holder)
  for _, key in ipairs(sorted_keys(holder)) do
    local name, value = prefix .. "." .. key, holder[key]
    local is_class = is_torch_class(value)
    local described = not is_class and describe(prefix, key, value) or nil
    if is_class and value.__typename ~= name then
      enter(library, new_entry(name, "value", { text = ("Another name for `%s`."):format(value.__typename) }))
    elseif not described and not is_class and holds_functions(value) then
      add_members(library, name, value)
    elseif not (described and described.hidden) then
      local is_function = type(value) == "function" or described and described.params
      local entry = enter(library, new_entry(name, is_function and "function" or "value", described), value)
      if is_function then entry.params = entry.params or {} end
      if is_class or classes[name] then
        fill_class(entry, is_class and value or name == "torch.Tensor" and Tensor or nil)
      end
    end
  end
end

---Adds the classes and aliases that an entry's types name, and those that theirs do.
---@param entry nnlua.Entry
local function add_types(entry)
  local types = { entry.parent or "", entry.type or "", table.concat(entry.overloads, " ") }
  for _, slots in ipairs { entry.params or {}, entry.returns, entry.fields or {} } do
    for _, slot in ipairs(slots) do types[#types + 1] = slot.type end
  end
  for name in table.concat(types, " "):gmatch "%a+%.[%w_.]+" do
    local library, alias = by_name[name:match "^%a+"], sources.aliases[name]
    if library and not by_name[name] and (alias or classes[name]) then
      local named = enter(library, new_entry(name, "alias", alias))
      if not alias then fill_class(named) end
      add_types(named)
    end
  end
  for _, member in ipairs { table.unpack(entry.members) } do add_types(member) end
end

---A library's first comment, up to the end of its first sentence.
---@param name string
local function summary_of(name)
  local file <close> = assert(io.open((assert(package.searchpath(name, package.path)))))
  return (file:read "a":match "^%-%- (.-%.)%s" or ""):gsub("\n%-%-", "")
end

for i, name in ipairs(sources.libraries) do
  local library = new_entry(name, "library", { text = summary_of(name) })
  reference.libraries[i], by_name[name], reference.byValue[require(name)] = library, library, library
end
for _, library in ipairs(reference.libraries) do add_members(library, library.name, require(library.name)) end
for _, library in ipairs(reference.libraries) do add_types(library) end
for _, library in ipairs(reference.libraries) do
  table.sort(library.members, function(a, b) return a.name:lower() .. a.name < b.name:lower() .. b.name end)
end

---How a function or class is called, such as "nn.Linear(inputs, outputs, bias)"; or else its name.
---@param entry nnlua.Entry
---@return string
function reference.usage(entry)
  local names = {}
  for i, param in ipairs(entry.params or {}) do names[i] = param.name end
  return entry.params and ("%s(%s)"):format(entry.name, table.concat(names, ", ")) or entry.name
end

---The entry of a method, in a class or the nearest one that it extends.
---@param class string?
---@param key string
---@return nnlua.Entry?
function reference.method(class, key)
  if not by_name[class] then
    local unlisted = class and torch.getmetatable(class)
    return unlisted and reference.method((getmetatable(unlisted).__index or {}).__typename, key)
  end
  return by_name[class .. ":" .. key] or reference.method(by_name[class].parent, key)
end

---The public functions, classes and values that the source does not describe.
---@return string[]
function reference.undescribed()
  local names = {}
  for name, entry in pairs(by_name) do
    local is_only_a_type = entry.kind == "alias" or entry.kind == "class" and not entry.params
    names[#names + 1] = not entry.text:find "%S" and not is_only_a_type and name or nil
  end
  table.sort(names)
  return names
end

return reference
