-- Finds scripts and recipes.
local core = require "runtime.core"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"

local script = {}

local recipes = core.home .. "/recipes"

---The names of the installed recipes, sorted.
---@return string[]
function script.recipes()
  local names = {}
  if lfs.attributes(recipes, "mode") ~= "directory" then return names end
  for file in lfs.dir(recipes) do names[#names + 1] = file:match("^([^.].*)%.lua$") end
  table.sort(names)
  return names
end

---The file that `name` stands for: itself, or else the recipe NAME, NAME.lua or recipes/NAME.lua.
---@param name string
---@return string path
function script.find(name)
  local mode, problem = lfs.attributes(name, "mode")
  if mode and mode ~= "directory" then return name end

  local known, wanted = script.recipes(), name:gsub("^recipes/", ""):gsub("%.lua$", "")
  for _, recipe in ipairs(known) do
    if recipe == wanted then return ("%s/%s.lua"):format(recipes, recipe) end
  end
  local reason = mode and "it is a folder" or problem:match(".*: (.*)$") or problem
  local hint = #known > 0 and (" (the recipes are: %s)"):format(table.concat(known, ", ")) or ""
  return mistake.raise("cannot run '%s': %s%s", name, reason, hint)
end

---Lets `require` find the modules beside the script at `path`. They come after the libraries, so that a script called
---train.lua can still require "train", and before the modules of the current folder.
---@param path string
function script.searchBeside(path)
  local folder = path:match("^(.*)/") or "."
  if path:sub(1, 1) ~= "/" then folder = (lfs.currentdir() or ".") .. "/" .. folder end
  if folder:find("[;?]") then return end -- a search path cannot hold these
  if package.path:find(";" .. folder .. "/?.lua;", 1, true) then return end
  local at = package.path:find(";./?.lua", 1, true) or #package.path + 1
  local before, after = package.path:sub(1, at - 1), package.path:sub(at)
  package.path = ("%s;%s/?.lua;%s/?/init.lua%s"):format(before, folder, folder, after)
end

---Runs a script or a recipe, with `arg` and `...` as the program would set them.
---@param name string
---@param arguments string[]
function script.run(name, arguments)
  local path = script.find(name)
  local chunk, problem = loadfile(path)
  if not chunk then return mistake.raise("%s", problem) end
  script.searchBeside(path)
  _G.arg = table.move(arguments, 1, #arguments, 1, { [0] = name })
  chunk(table.unpack(arguments))
end

return script
