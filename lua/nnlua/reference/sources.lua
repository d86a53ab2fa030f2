-- What the libraries' annotations declare, gathered over all their files.
local annotations = require "nnlua.reference.annotations"
local sys = require "sys"

local NAMES = {
  "torch", "nn", "optim", "image", "data", "dist", "train", "models", "onnx", "profiler", "nnlua", "sys",
  "paths", "xlua",
}

---@class nnlua.Declared a class, over all the files that add to it
---@field text string
---@field parent string?
---@field fields nnlua.Slot[]
---@field operators string[]
---@field secrets table<string, true> its fields that are not public
---@field functions table<string, nnlua.Block> with the values that are assigned to it

---@type table<string, nnlua.Declared>
local classes = {}
---@type table<string, nnlua.Slot>
local aliases = {}

local function append(list, more) table.move(more, 1, #more, #list + 1, list) end

---@param block nnlua.Block
local function declare(block)
  local class = classes[block.class] or { text = "", fields = {}, operators = {}, secrets = {}, functions = {} }
  classes[block.class], class.parent = class, class.parent or block.parent
  if class.text == "" then class.text = block.text end
  append(class.fields, block.fields)
  append(class.operators, block.operators)
  for _, name in ipairs(block.secrets) do class.secrets[name] = true end
  return class
end

---@param path string
local function read_file(path)
  local class_of = {} -- by the name of the variable that holds it
  for _, block in ipairs((annotations.read(path))) do
    for _, alias in ipairs(block.aliases) do
      aliases[alias.name] = alias
      if alias.text == "" and #block.aliases == 1 then alias.text = block.text end
    end
    if block.class then class_of[block.code:match "^local ([%w_]+)" or ""] = declare(block) end
    local variable, name = block.code:match "^function ([%w_]+)[.:]([%w_]+)"
    if not variable then variable, name = block.code:match "^([%w_]+)%.([%w_]+) =" end
    local functions = class_of[variable] and class_of[variable].functions
    if functions and (block.text ~= "" or not functions[name]) then functions[name] = block end
  end
end

---@param folder string
local function read_folder(folder)
  for _, name in ipairs(sys.list(folder)) do
    local path = folder .. "/" .. name
    if name:find "%.lua$" then read_file(path) elseif sys.isFolder(path) then read_folder(path) end
  end
end

for _, name in ipairs(NAMES) do
  local path = assert(package.searchpath(name, package.path))
  if path:find "/init%.lua$" then read_folder(sys.parent(path)) else read_file(path) end
end

return { libraries = NAMES, classes = classes, aliases = aliases }
