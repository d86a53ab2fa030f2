-- What ? answers.
local annotations = require "nnlua.reference.annotations"
local mistake = require "nnlua.mistake"
local names = require "nnlua.prompt.names"
local reference = require "nnlua.reference"
local terminal = require "sys.terminal"
local text = require "nnlua.prompt.text"
local torch = require "torch"

local help = {}

local OVERVIEW = [[
?nn.Linear, ?model:forward, ?nn   help on a class, function, value or library
??pool                            search names and descriptions
_                                 the last result
reload "file.lua", reload()       run a file again, or all that were edited
print(model)                      draw its tree
model:summary { 1, 3, 224, 224 }  list shapes, parameters and multiply-adds
image.display(x)                  show a picture
Tab, Ctrl-R                       complete a name or path; search the history
Ctrl-C, Ctrl-D                    stop the running code; leave
]]

local paint = terminal.painter(io.stdout)

local function width() return math.min(terminal.size(), 100) end

local function paragraph(words, indent) return text.wrap(words:gsub("`", ""), width(), indent) end

---@param lines string[]
---@param title string
---@param slots nnlua.Slot[]?
local function add_slots(lines, title, slots)
  for i, slot in ipairs(slots or {}) do
    if i == 1 then lines[#lines + 1] = "\n" .. title end
    local words = ("%s%s%s"):format(slot.name and paint("bold", slot.name) .. ": " or "", paint("cyan", slot.type),
      slot.text ~= "" and " - " .. slot.text or "")
    lines[#lines + 1] = paragraph(words, "    "):sub(3)
  end
end

---@param lines string[]
---@param title string
---@param entries nnlua.Entry[]
---@param wanted fun(entry: nnlua.Entry): any
local function add_names(lines, title, entries, wanted)
  local listed = {}
  for _, entry in ipairs(entries) do listed[#listed + 1] = wanted(entry) and entry.name:match "^%a+%.(.*)" or nil end
  for i, name in ipairs(listed) do listed[i] = name:gsub("^.*:", "") end
  lines[#lines + 1] = listed[1] and ("\n%s\n%s"):format(title, text.columns(listed, width(), "  "))
end

---@param entry nnlua.Entry
---@return string
local function page(entry)
  local kind = not entry.params and entry.type and ": " .. entry.type or ""
  local lines = { paint("bold", reference.usage(entry)) .. kind }
  for _, overload in ipairs(entry.overloads) do lines[#lines + 1] = entry.name .. overload:gsub("^fun", "") end
  lines[#lines + 1] = entry.text ~= "" and paragraph(entry.text, "  ") or nil
  add_slots(lines, "Parameters", entry.params)
  local explained = {}
  for _, param in ipairs(entry.params or {}) do -- a table of options is what the reader has come for
    local options = reference.byName[param.type:match "%a+%.[%w_.]+" or ""]
    if options and options.fields and not options.members[1] then add_slots(lines, options.name, options.fields) end
    if options and options.kind == "alias" and not explained[options] then
      explained[options] = true
      add_slots(lines, options.name, { { type = options.type, text = options.text } })
    end
  end
  add_slots(lines, "Returns", entry.returns)
  add_slots(lines, "Fields", entry.fields)
  add_names(lines, "Classes", entry.members, function(member) return member.kind == "class" and member.params end)
  add_names(lines, "Functions", entry.members, function(member) return member.kind == "function" end)
  add_names(lines, "Values", entry.members, function(member) return member.kind == "value" end)
  add_names(lines, "Types", entry.members, function(member) return member.kind ~= "value" and not member.params end)
  add_names(lines, "Methods", entry.members, function(member) return member.kind == "method" end)
  if entry.parent then lines[#lines + 1] = ("\nIt extends %s: see ?%s"):format(entry.parent, entry.parent) end
  return table.concat(lines, "\n")
end

---@param wanted fun(entry: nnlua.Entry): any
---@return nnlua.Entry[]
local function find_all(wanted)
  local found = {}
  for _, entry in pairs(reference.byName) do found[#found + 1] = wanted(entry) and entry or nil end
  table.sort(found, function(a, b) return a.name < b.name end)
  return found
end

---@param entries nnlua.Entry[]
local function listing(entries)
  local lines = {}
  for i, entry in ipairs(entries) do
    local sentence = entry.text:match "^(.-%.)%s" or entry.text
    lines[i] = paragraph(paint("bold", entry.name) .. " " .. sentence, "    "):sub(5)
  end
  return table.concat(lines, "\n")
end

---@param words string
local function search(words)
  local found = find_all(function(entry)
    for word in words:lower():gmatch "%S+" do
      if not (entry.name .. " " .. entry.text):lower():find(word, 1, true) then return false end
    end
    return true
  end)
  return found[1] and listing(found) or mistake.raise("nothing in the reference mentions '%s'", words)
end

---A function outside the reference has whatever comment its own source gives it.
---@param fn function
---@param name string
local function page_from_source(fn, name)
  local block, frame = annotations.of(fn, true), debug.getinfo(fn, "S")
  if frame.what == "C" then return name .. " is written in C; Lua's own manual may describe it" end
  local place = ("It is defined at %s:%d."):format(frame.short_src, frame.linedefined)
  local described = block and reference.described(block) or { text = "", returns = {}, overloads = {} }
  if described.params and (described.params[1] or {}).name == "self" then table.remove(described.params, 1) end
  return page(setmetatable({ name = name, members = {} }, { __index = described })) .. "\n\n" .. place
end

---@param value any
---@return string?
local function class_name(value)
  if torch.isTensor(value) then return "torch.Tensor" end
  local class = type(value) == "table" and rawget(value, "__typename") and value or debug.getmetatable(value) or {}
  return rawget(class, "__typename") or rawget(class, "__name")
end

---@param value any
---@param name string
---@return string?
local function about_value(value, name)
  local entry = reference.byValue[value] or reference.byName[class_name(value) or ""]
  if entry then return page(entry) end
  if type(value) == "function" then return page_from_source(value, name) end
  local class = class_name(value) and torch.getmetatable(class_name(value) --[[@as string]])
  return class and class.__init and page_from_source(class.__init, class.__typename) or nil
end

---@param name string
local function about_name(name)
  local entry, chain, key = reference.byName[name], name:match "^(.*)[.:]([%w_]+)$"
  if entry then return page(entry) end
  local value = names.evaluate((name:gsub(":", ".")))
  local method = chain and reference.method(class_name(names.evaluate(chain)) or chain, key)
  local is_users = type(value) == "function" and not reference.byValue[value] and annotations.of(value)
  local found = method and not (is_users and is_users.text ~= "") and page(method) or about_value(value, name)
  if found then return found end
  local inside = find_all(function(other) return other.name:sub(1, #name + 1) == name .. "." end)
  if inside[1] then return listing(inside) end
  if value ~= nil then return ("%s is a %s, which has no help"):format(name, type(value)) end

  local last = (key or name):lower()
  local alike = find_all(function(other) return other.key:lower() == last end)
  if #alike == 1 then return page(alike[1]) end
  if #alike > 1 then return listing(alike) end
  return mistake.raise("there is no help on '%s'; ??%s searches the reference", name, key or name)
end

---@param topic any a name; "?" and words to search for; or a value
---@return string
function help.about(topic)
  if topic ~= nil and type(topic) ~= "string" then
    return about_value(topic, type(topic)) or mistake.raise("there is no help on this %s", type(topic))
  end
  topic = (topic or ""):match "^%s*(.-)[%s(]*%)?$"
  if topic:find "^%?." then return search(topic:sub(2)) end
  if topic ~= "" and topic ~= "?" and topic ~= "help" then return about_name(topic) end
  return OVERVIEW .. paragraph("Libraries: " .. table.concat(require("nnlua.reference.sources").libraries, ", "))
end

---@param topic any
function help.print(topic) print(help.about(topic)) end

return help
