-- What the libraries' annotations declare, gathered over all their files.
local annotations = require "nnlua.reference.annotations"
local sys = require "sys"

local LIBRARIES = debug.getinfo(1, "S").source:match("^@(.*)nnlua/reference/sources%.lua$")

---@class nnlua.Declared a class, over all the files that add to it
---@field text string
---@field parent string?
---@field fields nnlua.Slot[]
---@field operators string[]
---@field functions table<string, nnlua.Block>

---@type table<string, nnlua.Declared>
local classes = {}
---@type table<string, nnlua.Slot>
local aliases = {}

local function append(list, more) table.move(more, 1, #more, #list + 1, list) end

---@param block nnlua.Block
local function declare(block)
  local class = classes[block.class] or { text = "", fields = {}, operators = {}, functions = {} }
  classes[block.class], class.parent = class, class.parent or block.parent
  if class.text == "" then class.text = block.text end
  append(class.fields, block.fields)
  append(class.operators, block.operators)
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
    if class_of[variable] then class_of[variable].functions[name] = block end
  end
end

---@param folder string
local function read_folder(folder)
  for _, name in ipairs(sys.list(folder)) do
    local path = folder .. "/" .. name
    if name:find "%.lua$" then read_file(path) elseif sys.isFolder(path) then read_folder(path) end
  end
end

local names = { "torch", "nn", "optim", "image", "data", "dist", "train", "profiler", "onnx" }
for _, name in ipairs(names) do read_folder(LIBRARIES .. name) end
read_folder(LIBRARIES .. "sys") -- for the types that the others name

return { libraries = names, classes = classes, aliases = aliases }
