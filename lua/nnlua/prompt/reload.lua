-- Runs edited files again, so that what was made from them follows the edit.
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local scope = require "nnlua.scope"
local sys = require "sys"

local LIBRARIES = debug.getinfo(1, "S").source:match("^@(.*)nnlua/prompt/reload%.lua$")

local started = os.time() - 1 -- files' clocks lag a little
---What each file held when it was last reloaded, by absolute path.
---@type table<string, string>
local contents = {}
---@type string[] the files that were reloaded by their paths and are no modules
local scripts = {}

---Meanwhile `torch.class` reopens a class that exists, so that its instances get the new methods.
local function reopening_classes()
  local torch = require "torch"
  local define = torch.class
  rawset(torch, "class", function(name, parent_name, home)
    local class, parent = torch.getmetatable(name), parent_name and torch.getmetatable(parent_name)
    if not class or getmetatable(class).__index ~= parent then return define(name, parent_name, home) end
    if home then home[name:match "[^.]+$"] = class end
    return class, parent
  end)
  return setmetatable({}, { __close = function() torch.class = define end })
end

---Moves a module's new fields into the table that its users hold, which its functions then take for their own.
local function refill(old, new)
  for key, value in pairs(new) do
    old[key] = rawequal(value, new) and old or value
    for index = 1, type(value) == "function" and debug.getinfo(value, "u").nups or 0 do
      if rawequal(select(2, debug.getupvalue(value, index)), new) then debug.setupvalue(value, index, old) end
    end
  end
end

local function replace_variables(old, new)
  for _, holder in ipairs { scope.variables, _G } do
    for name, value in next, holder do
      if rawequal(value, old) then rawset(holder, name, new) end
    end
  end
end

---@param path string
---@param name string? of the module that it is
local function run_again(path, name)
  local chunk, problem = (name and loadfile or scope.loadFile)(path)
  if not chunk then return mistake.raise("%s", problem) end
  local _ <close> = reopening_classes()
  local content, old = sys.read(path), package.loaded[name or false]
  local new = name and chunk(name, path) or not name and chunk() or nil
  contents[sys.absolute(path)] = content
  if not name then return new end
  if type(old) == "table" and type(new) == "table" then
    refill(old, new)
  elseif new ~= nil then
    package.loaded[name] = new
    if type(old) == "function" then replace_variables(old, new) end
  end
  return package.loaded[name]
end

---The user's loaded modules and reloaded scripts.
---@return {path: string, name: string?}[]
local function known_files()
  local files = {}
  for name in pairs(package.loaded) do
    local path = type(name) == "string" and package.searchpath(name, package.path)
    files[#files + 1] = path and path:sub(1, #LIBRARIES) ~= LIBRARIES and { path = path, name = name } or nil
  end
  table.sort(files, function(a, b) return a.name < b.name end)
  for _, path in ipairs(scripts) do files[#files + 1] = { path = path } end
  return files
end

local function reload_edited()
  local count = 0
  for _, file in ipairs(known_files()) do
    local seen = contents[sys.absolute(file.path)]
    local is_newer = (lfs.attributes(file.path, "change") or 0) >= started
    if is_newer and seen ~= sys.read(file.path) then
      run_again(file.path, file.name)
      print("reloaded " .. file.path)
      count = count + 1
    end
  end
  if count == 0 then print "no file has changed" end
end

---Runs a file again. Tables that it returned and classes that it defined are updated in place, so their users and
---instances follow. Without an argument, it reloads each module of yours, or file given here, that has been edited.
---@param what string? a module's name or a path
---@return any # what the file returns
return function(what)
  if what == nil then return reload_edited() end
  if type(what) ~= "string" then mistake.raise("reload takes a module's name or a path, not a %s", type(what)) end
  local path = sys.isFile(what) and what or package.searchpath(what, package.path)
  if not path then return mistake.raise("there is no file or module '%s'", what) end
  if path ~= what then return run_again(path, what) end
  for _, file in ipairs(known_files()) do
    if sys.isSameFile(file.path, path) then return run_again(file.path, file.name) end
  end
  scripts[#scripts + 1] = path
  return run_again(path)
end
