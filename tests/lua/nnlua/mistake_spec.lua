-- How a lack of memory is told from other errors. tests/allocation shows that every real one is recognised.
local image = require "image"
local memory = require "train.memory"
local mistake = require "nnlua.mistake"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local function error_of(f, ...) return (select(2, assert.is_false(pcall(f, ...)))) end

describe("a lack of memory", function()
  it("is recognised whatever has been added to it on the way", function()
    for _, problem in ipairs {
      "not enough memory",
      "a.lua:3: out of memory in conv (in 0.1, an nn.SpatialConvolution)",
      "in a loader worker, on sample 3: a.lua:1: out of memory\nstack traceback:\n\t[C]: in ?",
      "error loading module 'a' from file 'a.lua':\n\tcannot open a.lua: Cannot allocate memory",
      error_of(torch.zeros, 1e6, 1e6),
      error_of(mistake.raise, "cannot read %s: %s", "a.png", "Cannot allocate memory"),
    } do
      assert.is_true(mistake.isLackOfMemory(problem), tostring(problem))
      assert.matches("^[^\n]* Tensors may take %d+ MB here[^\n]*$", memory.explain(problem))
    end
  end)

  it("is not read into a file's name", function()
    local folder = scratch.folder()
    for _, name in ipairs { "not enough memory", "a: out of memory", "a: out of memory in b", "a: out of memory\nb" } do
      local path = scratch.write(folder .. "/" .. name, "text")
      for _, problem in ipairs {
        error_of(image.load, path), error_of(torch.load, path), error_of(sys.read, path .. "/" .. name),
        error_of(mistake.raise, "there is no folder %s", name),
      } do
        assert.is_true(mistake.is(problem))
        assert.is_false(mistake.isLackOfMemory(problem), tostring(problem))
      end
    end
    assert.is_false(mistake.isLackOfMemory "memory.lua:1: attempt to index a nil value (local 'memory')")
  end)

  it("does not make a whole checkpoint pass for a damaged one", function()
    local folder, open = scratch.folder(), io.open
    for step = 1, 2 do torch.save(("%s/checkpoint-%08d.safetensors"):format(folder, step), { step = step }) end
    finally(function() rawset(io, "open", open) end)
    local opened = 0
    rawset(io, "open", function(path, mode)
      opened = opened + (path:find "2%.safetensors$" and 1 or 0)
      if opened == 2 and path:find "2%.safetensors$" then return nil, path .. ": Cannot allocate memory", 12 end
      return open(path, mode)
    end)
    assert.is_true(mistake.isLackOfMemory(error_of(require("train.checkpoint").findWhole, folder)))
  end)
end)

it("require does not call a module missing when no more files can be opened", function()
  local code = [[local files = {} repeat local file = io.open "/dev/null" files[#files + 1] = file until not file
    print(select(2, pcall(require, "sys.csv")))]]
  local _, said = program.execute { "sh", "-c", 'ulimit -n 40; exec "$@"', "sh", program.path, "-e", code }
  assert.matches("^cannot open [^\n]*: Too many open files\n$", said)
end)
