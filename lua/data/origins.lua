-- Which values another Lua state can get for itself by requiring a module.
local runtime = require "runtime.core"

local STANDARD = {
  _G = true, coroutine = true, debug = true, io = true, math = true, os = true, package = true, string = true,
  table = true, utf8 = true,
}

-- Sorted, so that a value with two names always takes the same one.
local function string_keys(t)
  local keys = {}
  for key in next, t do
    if type(key) == "string" then keys[#keys + 1] = key end
  end
  table.sort(keys)
  return keys
end

-- The loaded modules that a fresh state could load too, and the set of their Lua sources.
local function findable_modules()
  local names, sources = {}, { ["=[C]"] = true }
  for _, name in ipairs(string_keys(package.loaded)) do
    local file, loader = runtime.searchPath(name, package.path), package.preload[name]
    local built_in = STANDARD[name] or type(loader) == "function" and debug.getinfo(loader, "S").what == "C"
    if built_in or file or runtime.searchPath(name, package.cpath) then names[#names + 1] = name end
    if file then sources["@" .. file] = true end
  end
  return names, sources
end

-- A module's own functions and classes keep their identity. Its data, and what a script added to it, are copied.
local function is_own(value, sources)
  if type(value) == "function" then return sources[debug.getinfo(value, "S").source] end
  if type(value) ~= "table" or rawget(value, "__index") == nil then return false end
  for _, field in next, value do
    if type(field) == "function" and not is_own(field, sources) then return false end
  end
  return true
end

---Maps each module to `{name}`, and each of its functions and classes to `{name, key}`.
---@return table<any, string[]>
return function()
  local origins = {}
  local names, sources = findable_modules()
  for _, name in ipairs(names) do
    local module = package.loaded[name]
    if type(module) == "table" or type(module) == "function" then origins[module] = origins[module] or { name } end
  end
  for _, name in ipairs(names) do
    local module = package.loaded[name]
    for _, key in ipairs(type(module) == "table" and name ~= "_G" and string_keys(module) or {}) do
      local member = rawget(module, key)
      if is_own(member, sources) then origins[member] = origins[member] or { name, key } end
    end
  end
  for _, key in ipairs(string_keys(_G)) do -- print, pairs and the like
    local value = rawget(_G, key)
    if type(value) == "function" and is_own(value, { ["=[C]"] = true }) then
      origins[value] = origins[value] or { "_G", key }
    end
  end
  return origins
end
