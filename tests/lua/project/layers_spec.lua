-- Code uses only the layers beneath its own: in src by what it includes, and in lua by what it requires.
local lfs = require "lfs"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

-- From the bottom. Those that share a level do not use one another.
local function levels(layers)
  local level = {}
  for i, names in ipairs(layers) do
    for name in names:gmatch "%S+" do level[name] = i end
  end
  return level
end

local function files_below(folder, ending, found)
  for name in lfs.dir(folder) do
    local path = folder .. "/" .. name
    if name:match(ending) then found[#found + 1] = path end
    if name:match("^[^.]") and lfs.attributes(path, "mode") == "directory" then files_below(path, ending, found) end
  end
  return found
end

local function breaches(language, root)
  local found, files = {}, files_below(root, language.ending, {})
  assert(#files > 0, "no sources in " .. root)
  for _, path in ipairs(files) do
    local file = path:sub(#root + 2)
    local layer = language.layer_of(file)
    if not language.level[layer] then
      found[#found + 1] = file .. " is in no layer"
    else
      for line in scratch.read(path):gmatch "[^\n]+" do
        for name in line:gmatch(language.use) do
          if not language:allows(layer, name, file, line) then found[#found + 1] = file .. " uses " .. name end
        end
      end
    end
  end
  table.sort(found)
  return found
end

describe("the layers of src", function()
  local lua_headers = { ["lua.h"] = true, ["lauxlib.h"] = true, ["lualib.h"] = true, ["luaconf.h"] = true }
  local c = {
    ending = "%.[ch]$",
    use = '#%s*include%s*["<](.-)[">]',
    level = levels {
      "base", "tensor", "backend", "graph", "nn", "optim", "dist", "image", "vision", "lua", "embed", "lua/embed",
      "cli",
    },
    layer_of = function(file) return file:match "^(lua/embed)/" or file:match "^([^/]+)/" end,
  }

  function c:allows(layer, header, file)
    if header:find("..", 1, true) then return false end -- would hide the folder
    if lua_headers[header:match "[^/]*$"] then return file:find "^lua/" or file:find "^cli/" end
    return (self.level[self.layer_of(header)] or 0) <= self.level[layer]
  end

  it("hold", function()
    assert.same({}, breaches(c, program.home .. "/src"))
  end)

  it("are checked for each kind of breach", function()
    local src = scratch.folder()
    scratch.write(src .. "/base/up.c", '#include "base/pool.h"\n#include <sys/mman.h>\n#include "tensor/tensor.h"')
    scratch.write(src .. "/embed/public.h", "#include <lua.h>")
    scratch.write(src .. "/graph/ops/raises.c", "#include <lauxlib.h>")
    scratch.write(src .. "/image/hidden.h", '#include "vision/ranking.h"\n#include "../nn/module.h"')
    scratch.write(src .. "/lua/fine.c", '#include <lua.h>\n#include "nn/module.h"')
    scratch.write(src .. "/lua/up.c", '#include "embed/nnlua.h"\n#include "lua/embed/entry.h"')
    scratch.write(src .. "/misc/stray.c", "")
    assert.same({
      "base/up.c uses tensor/tensor.h",
      "embed/public.h uses lua.h",
      "graph/ops/raises.c uses lauxlib.h",
      "image/hidden.h uses ../nn/module.h",
      "image/hidden.h uses vision/ranking.h",
      "lua/up.c uses embed/nnlua.h",
      "lua/up.c uses lua/embed/entry.h",
      "misc/stray.c is in no layer",
    }, breaches(c, src))
  end)
end)

describe("the layers of lua", function()
  -- The ways to end a script lie beneath everything, though the rest of nnlua, the program, is on top.
  local function library_of(name)
    return name:match "^nnlua[./](mistake)" or name:match "^nnlua[./](interrupt)" or name:match "^[^./]+"
  end
  local lua = {
    ending = "%.lua$",
    use = "require[%s(]*[\"']([%w_.]+)",
    level = levels {
      "mistake runtime", "interrupt sys", "torch paths xlua", "profiler image matfile vision", "data", "nn", "dist",
      "optim", "onnx report models nngraph cutorch cunn cudnn", "train", "classify reid edges pose", "nnlua",
    },
    layer_of = library_of,
  }

  -- Torch7's API puts saved modules and conv2 in torch. These may reach nn when they are called, but not to load.
  local reaches_nn = { ["torch/files.lua"] = true, ["torch/torch7/read.lua"] = true, ["torch/extras.lua"] = true }

  function lua:allows(layer, name, file, line)
    local other = library_of(name)
    if other == layer or line:find "^%s*%-%-" then return true end
    if other == "nn" and reaches_nn[file] then return line:find "^%s" ~= nil end
    return (self.level[other] or 0) < self.level[layer]
  end

  it("hold", function()
    assert.same({}, breaches(lua, program.home .. "/lua"))
  end)

  it("keep the models clear of runs and tasks", function()
    local models = setmetatable({ layer_of = function() return "models" end }, { __index = lua })
    assert.same({}, breaches(models, program.home .. "/models"))
  end)

  it("are checked for each kind of breach", function()
    local root = scratch.folder()
    scratch.write(root .. "/sys/up.lua", 'require "lfs"\nrequire "nnlua.mistake"\n  return require("nnlua.show")')
    scratch.write(root .. "/reid/across.lua", "-- require 'edges'\nrequire 'train'\nrequire 'pose.masks'")
    scratch.write(root .. "/torch/files.lua", 'require "nn.views"\nfunction f()\n  require "nn.objects"\nend')
    scratch.write(root .. "/stray.lua", "")
    assert.same({
      "reid/across.lua uses pose.masks",
      "stray.lua is in no layer",
      "sys/up.lua uses nnlua.show",
      "torch/files.lua uses nn.views",
    }, breaches(lua, root))
  end)
end)

-- Tensors' memory is the runtime's concern, and a collection in a loop can make it many times slower.
describe("the collector", function()
  local calls = { ending = "%.lua$", use = "collectgarbage", level = levels { "any" } }
  function calls.layer_of() return "any" end

  -- The reader of COCO's files only changes the collector's mode, and changes it back.
  function calls.allows(_, _, _, _, line) return line:find '%("generational"' or line:find "garbage%(mode%)" end

  it("is called by no recipe, model or task", function()
    for _, folder in ipairs { "recipes", "models", "lua/classify", "lua/edges", "lua/pose", "lua/reid" } do
      assert.same({}, breaches(calls, program.home .. "/" .. folder), folder)
    end
  end)

  it("would be found", function()
    local root = scratch.folder()
    scratch.write(root .. "/examples/tidy.lua", 'collectgarbage("generational")\ncollectgarbage "step"')
    assert.same({ "examples/tidy.lua uses collectgarbage" }, breaches(calls, root))
  end)
end)
