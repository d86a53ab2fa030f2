-- The reference as Markdown: a page for each library.
local reference = require "nnlua.reference"
local sys = require "sys"

local NOTICE = "Written by `nnlua --reference` from the comments in `lua/`. A `?` marks what may be left out, and"
  .. " a value that ends a description is the default."

---Outside code, keeps Markdown from reading prose as its own marks.
local function prose(text)
  return (text:gsub("([^`]*)(`?[^`]*`?)", function(plain, code) return plain:gsub("[*<|%[]", "\\%0") .. code end))
end

---@param lines string[]
---@param title string
---@param slots nnlua.Slot[]?
local function add_slots(lines, title, slots)
  for _, slot in ipairs(slots or {}) do
    local name = title .. (slot.name and ("`%s` "):format(slot.name) or "")
    lines[#lines + 1] = ("- %s(`%s`)%s"):format(name, slot.type, slot.text ~= "" and ": " .. prose(slot.text) or "")
  end
end

---@param name string
local function link(name)
  local target = ("%s.md#%s"):format(name:match "^%a+", name:lower():gsub("[^%w_]", ""))
  return reference.byName[name] and ("[`%s`](%s)"):format(name, target) or "`" .. name .. "`"
end

---@param parts string[]
---@param entry nnlua.Entry
---@param marks string of its heading
local function add_entry(parts, entry, marks)
  local opening, lines = { entry.params and "`" .. reference.usage(entry) .. "`" or nil }, {}
  opening[#opening + 1] = not entry.params and entry.type and "`" .. entry.type .. "`" or nil
  opening[#opening + 1] = entry.text ~= "" and prose(entry.text) or nil
  opening[#opening + 1] = entry.parent and ("It extends %s."):format(link(entry.parent)) or nil
  add_slots(lines, "", entry.params)
  add_slots(lines, "returns ", entry.returns)
  add_slots(lines, "field ", entry.fields)
  for _, overload in ipairs(entry.overloads) do lines[#lines + 1] = ("- also `%s`"):format(overload) end
  for _, part in ipairs { marks .. " " .. entry.name, table.concat(opening, "\n"), table.concat(lines, "\n") } do
    parts[#parts + 1] = part ~= "" and part or nil
  end
  for _, member in ipairs(entry.members) do add_entry(parts, member, marks .. "#") end
end

---@param folder string
return function(folder)
  sys.makeFolder(folder)
  local index = { "# API reference", "", NOTICE, "", "| Library | |", "| --- | --- |" }
  for _, library in ipairs(reference.libraries) do
    local parts = { "# " .. library.name, prose(library.text), NOTICE }
    for _, member in ipairs(library.members) do add_entry(parts, member, "##") end
    sys.replace(("%s/%s.md"):format(folder, library.name), table.concat(parts, "\n\n") .. "\n")
    index[#index + 1] = ("| [%s](%s.md) | %s |"):format(library.name, library.name, prose(library.text))
  end
  sys.replace(folder .. "/README.md", table.concat(index, "\n") .. "\n")
end
