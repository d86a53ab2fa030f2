-- Every name that a user's program or command can depend on, and the record of those that have been promised.
local flags = require "train.flags"
local program = require "tests.support.program"
local reference = require "nnlua.reference"
local scratch = require "tests.support.scratch"

local interface = { path = program.home .. "/tests/fixtures/interface.txt" }

local function add_library(names)
  for name, entry in pairs(reference.byName) do
    if entry.kind ~= "alias" then names[name] = true end
  end
end

local function add_recipe(names, recipe)
  for _, key in ipairs(recipe.keys) do names[recipe.name .. " " .. key[1]] = true end
  for _, flag in ipairs(flags.all(recipe)) do
    for spelling in flag[1]:gmatch "%S+" do names[recipe.name .. " " .. spelling] = true end
  end
end

function interface.current()
  local names = {}
  add_library(names)
  for _, task in ipairs { "classify", "reid", "edges", "pose" } do add_recipe(names, require(task .. ".settings")) end
  for name in scratch.read(program.home .. "/src/embed/nnlua.h"):gmatch "(nnlua_[%w_]+)%(" do names[name] = true end
  local _, help = program.execute { program.path, "--help" }
  for flag in help:gmatch "%f[%S]%-%-?%a[%w-]*" do names["nnlua " .. flag] = true end
  return names
end

function interface.promised()
  local names = {}
  for name in io.lines(interface.path) do names[name] = true end
  return names
end

-- Those of `names` that `others` lacks, sorted. A method counts as there if its class inherits it.
function interface.missing(names, others)
  local missing = {}
  for name in pairs(names) do
    local class, key = name:match "^(.+):(.+)$"
    local inherited = class and reference.byName[class] and reference.method(class, key)
    if not (others[name] or inherited and others[inherited.name]) then missing[#missing + 1] = name end
  end
  table.sort(missing)
  return missing
end

return interface
