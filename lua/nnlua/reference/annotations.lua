-- Reads the LuaCATS comments of a Lua file.
local annotations = {}

---@class nnlua.Slot a parameter, result or field
---@field name string?
---@field type string
---@field text string

---@class nnlua.Block one run of `---` lines
---@field text string
---@field params nnlua.Slot[]
---@field returns nnlua.Slot[]
---@field fields nnlua.Slot[] the public ones
---@field secrets string[] the names of the other fields
---@field overloads string[]
---@field operators string[]
---@field generics string[]
---@field aliases nnlua.Slot[]
---@field class string?
---@field parent string?
---@field hidden boolean? it is private, protected or of its package
---@field code string the line after it

local HIDING = { private = true, protected = true, package = true }
local NESTING = { ["("] = 1, ["{"] = 1, ["["] = 1, ["<"] = 1, [")"] = -1, ["}"] = -1, ["]"] = -1, [">"] = -1 }

local function trimmed(text) return (text:match "^%s*(.-)%s*$") end

---Splits off the type that `text` starts with. Commas belong to it only between the results of a function.
---@param text string
---@return string type
---@return string rest
local function split_type(text)
  local depth, has_results = 0, false
  for at = 1, #text do
    local character, before = text:sub(at, at), text:sub(at - 1, at - 1)
    depth = depth + (NESTING[character] or 0)
    has_results = has_results or depth == 0 and character == ":"
    local continues = before:find "[:,|]" or text:find("^ |", at)
    if depth == 0 and (character == " " and not continues or character == "," and not has_results) then
      return text:sub(1, at - 1), trimmed(text:sub(at))
    end
  end
  return text, ""
end

---@param name string?
---@param text string a type, and perhaps a description
---@return nnlua.Slot
local function slot(name, text)
  local kind, rest = split_type(text)
  if name and name:find "%?$" then name, kind = name:sub(1, -2), kind .. "?" end
  return { name = name, type = kind, text = rest:gsub("^#%s*", "") }
end

---"integer width, integer height", "boolean agrees if it does" or "any # a number".
---@param returns nnlua.Slot[]
---@param text string
local function add_returns(returns, text)
  local kind, rest = split_type(text)
  local name, after = rest:match "^([%w_.]*)(.*)$"
  local is_list = after:find "^,"
  local description = is_list and "" or after:gsub("^%s*#?%s*", "")
  returns[#returns + 1] = { name = name ~= "" and name or nil, type = kind, text = description }
  if is_list then add_returns(returns, trimmed(after:sub(2))) end
end

---The parameters and results of a type such as "fun(x: number): string"; nothing if it is another type.
---@param kind string
---@return nnlua.Slot[]? params
---@return nnlua.Slot[] returns
function annotations.signature(kind)
  local list, results = kind:match "^fun(%b()):?%s*(.*)$"
  local params, returns = {}, {}
  if not list then return nil, returns end
  list = list:sub(2, -2)
  while list ~= "" do
    local name, rest = list:match "^([%w_.]+%??):?%s*(.*)$"
    local param_type, others = split_type(rest)
    params[#params + 1], list = slot(name, param_type ~= "" and param_type or "any"), others:gsub("^,%s*", "")
  end
  while results ~= "" do
    local result, others = split_type(results)
    returns[#returns + 1], results = slot(nil, result), others:gsub("^,%s*", "")
  end
  return params, returns
end

---@param block nnlua.Block
---@param tag string
---@param text string
local function add_tag(block, tag, text)
  local name, rest = text:match "^(%S*)%s*(.*)$"
  if tag == "param" then
    table.insert(block.params, slot(name, rest))
  elseif tag == "return" then
    add_returns(block.returns, text)
  elseif tag == "field" and HIDING[name] then
    table.insert(block.secrets, rest:match "^%S*")
  elseif tag == "field" then
    table.insert(block.fields, slot(name, rest))
  elseif tag == "alias" then
    table.insert(block.aliases, slot(name, rest))
  elseif tag == "overload" or tag == "operator" or tag == "generic" then
    table.insert(block[tag .. "s"], text)
  elseif tag == "class" then
    block.class, block.parent = name:gsub(":$", ""), name:find ":$" and rest:match "^%S+"
    rest = rest:sub(#(block.parent or "") + 1):gsub("^%s*#?%s*", "")
    if block.text == "" and rest ~= "" then block.text = rest:gsub("^%l", string.upper):gsub("[^.]$", "%0.") end
  end
  block.hidden = block.hidden or HIDING[tag]
end

---@param lines string[] without their dashes
---@param code string
---@return nnlua.Block
local function new_block(lines, code)
  local block = {
    text = "", code = code,
    params = {}, returns = {}, fields = {}, secrets = {}, overloads = {}, operators = {}, generics = {}, aliases = {},
  }
  local items = { "" } -- the description, and each tag with the lines that continue it
  for _, line in ipairs(lines) do
    if line:find "^@" then items[#items + 1] = line else items[#items] = items[#items] .. " " .. trimmed(line) end
  end
  block.text = trimmed(items[1])
  for i = 2, #items do add_tag(block, items[i]:match "^@(%S*)%s*(.*)$") end
  return block
end

---A file's blocks, in order, and the same by the number of the line after each. A function that has no comment gets an
---empty one. A file that cannot be read has none.
---@param path string
---@return nnlua.Block[] blocks
---@return table<integer, nnlua.Block> by_line
function annotations.read(path)
  local file <close> = io.open(path)
  local blocks, by_line, comment, number = {}, {}, {}, 0
  for line in ((file and file:read "a" or "") .. "\n"):gmatch "(.-)\r?\n" do
    number = number + 1
    if line:find "^%s*%-%-%-" then
      comment[#comment + 1] = line:match "^%s*%-%-%-(.*)"
    elseif comment[1] or line:find "^%s*function " then
      blocks[#blocks + 1], comment = new_block(comment, line), {}
      by_line[number] = blocks[#blocks]
    end
  end
  return blocks, by_line
end

---@type table<string, table<integer, nnlua.Block>>
local cache = {}

---The comment above a function that is written in Lua.
---@param fn function
---@param fresh boolean? its file may have changed
---@return nnlua.Block?
function annotations.of(fn, fresh)
  local frame = debug.getinfo(fn, "S")
  local path = frame.source:match "^@(.*)"
  if not path then return nil end
  if fresh or not cache[path] then cache[path] = select(2, annotations.read(path)) end
  return cache[path][frame.linedefined]
end

return annotations
