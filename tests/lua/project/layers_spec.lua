-- A folder of src includes only folders above it, and only the bindings and the program know of Lua.
local lfs = require "lfs"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local layers = { "base", "tensor", "backend", "graph", "nn", "optim", "dist", "image", "vision", "lua", "embed", "cli" }
local level = {}
for i, folder in ipairs(layers) do level[folder] = i end
local lua_headers = { ["lua.h"] = true, ["lauxlib.h"] = true, ["lualib.h"] = true, ["luaconf.h"] = true }

local function may_include(folder, header)
  if header:find("..", 1, true) then return false end -- would hide the folder
  if lua_headers[header:match("[^/]*$")] then return level[folder] >= level.lua end
  local other = header:match("^([^/]+)/")
  return not level[other] or level[other] <= level[folder]
end

local function c_files(folder, found)
  for name in lfs.dir(folder) do
    local path = folder .. "/" .. name
    if name:match("%.[ch]$") then found[#found + 1] = path end
    if name:match("^[^.]") and lfs.attributes(path, "mode") == "directory" then c_files(path, found) end
  end
  return found
end

local function breaches(src)
  local found, files = {}, c_files(src, {})
  assert(#files > 0, "no sources in " .. src)
  for _, path in ipairs(files) do
    local file = path:sub(#src + 2)
    local folder = file:match("^[^/]+")
    if not level[folder] then
      found[#found + 1] = file .. " is in no layer"
    else
      for header in scratch.read(path):gmatch('#%s*include%s*["<](.-)[">]') do
        if not may_include(folder, header) then found[#found + 1] = file .. " includes " .. header end
      end
    end
  end
  table.sort(found)
  return found
end

describe("the layers of src", function()
  it("hold", function()
    assert.same({}, breaches(program.home .. "/src"))
  end)

  it("are checked for each kind of breach", function()
    local src = scratch.folder()
    scratch.write(src .. "/base/up.c", '#include "base/pool.h"\n#include <sys/mman.h>\n#include "tensor/tensor.h"')
    scratch.write(src .. "/graph/ops/raises.c", "#include <lauxlib.h>")
    scratch.write(src .. "/image/hidden.h", '#include "vision/ranking.h"\n#include "../nn/module.h"')
    scratch.write(src .. "/lua/fine.c", '#include <lua.h>\n#include "nn/module.h"')
    scratch.write(src .. "/misc/stray.c", "")
    assert.same({
      "base/up.c includes tensor/tensor.h",
      "graph/ops/raises.c includes lauxlib.h",
      "image/hidden.h includes ../nn/module.h",
      "image/hidden.h includes vision/ranking.h",
      "misc/stray.c is in no layer",
    }, breaches(src))
  end)
end)
