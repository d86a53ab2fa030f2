local data = require "data"
local matfile = require "matfile"
local mistake = require "nnlua.mistake"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local truth = require "edges.truth"

local recorded, folder = torch.load(program.home .. "/tests/oracle/matfile.safetensors"), scratch.folder()
local NUMBERS = { { 1, 2, 3 }, { 4, 5, 100 } }
local BOUNDARIES = { { { 1, 0, 0 }, { 0, 1, 1 } }, { { 0, 0, 1 }, { 0, 0, 0 } } }

local function bytes_of(name) return string.char(table.unpack(recorded[name]:totable())) end
local function file_of(name) return scratch.write(("%s/%s.mat"):format(folder, name), bytes_of(name)) end

local function assert_refused(words, load, path, ...)
  local loaded, problem = pcall(load, path, ...)
  assert(not loaded and mistake.is(problem), tostring(problem))
  assert(tostring(problem):find(path, 1, true) and tostring(problem):find(words, 1, true), tostring(problem))
end

describe("matfile", function()
  it("reads each of scipy's types, past variables that it cannot read", function()
    local path = file_of "numbers"
    for name, dtype in pairs { uint8 = "byte", int8 = "int", uint16 = "int", int16 = "int", int32 = "int",
      uint32 = "long", int64 = "long", float32 = "float", float64 = "double" } do
      local matrix = matfile.load(path, name)
      assert.same({ dtype, NUMBERS }, { matrix:dtype(), matrix:totable() })
    end
  end)

  it("reads big-endian doubles that are stored as smaller numbers", function()
    local array = string.pack(">I4I4I4I4 I4I4i4i4 I2I2c4 I4I4 i2i2i2xx",
      6, 8, 6, 0, 5, 8, 1, 3, 1, 1, "x", 3, 6, 1, -2, 300)
    local text = ("MATLAB 5.0 MAT-file"):rep(7):sub(1, 116) .. string.pack(">I8I2c2 I4s4", 0, 0x100, "MI", 14, array)
    local matrix = matfile.load(scratch.write(folder .. "/big.mat", text), "x")
    assert.same({ "double", { { 1, -2, 300 } } }, { matrix:dtype(), matrix:totable() })
  end)

  it("says why a variable or a file is of no use", function()
    local path = file_of "numbers"
    for _, name in ipairs { "text", "complex", "cube", "empty" } do
      assert_refused("is not a matrix of real numbers", matfile.load, path, name)
    end
    assert_refused("sparse matrix", matfile.load, path, "sparse")
    assert_refused("no variable 'ucm2', only result", matfile.load, file_of "result", "ucm2")
    assert_refused("No such file", matfile.load, folder .. "/none.mat", "x")
    assert_refused("not a level-5", matfile.load, scratch.write(folder .. "/a.mat", "text"), "x")
    assert_refused("-v7", matfile.load, scratch.write(folder .. "/a.mat", (" "):rep(124) .. "\0\2IM"), "x")
  end)

  it("writes the bytes that scipy writes, and reads back every type", function()
    local path = folder .. "/saved.mat"
    matfile.save(path, "result", torch.tensor(NUMBERS, "float"))
    assert.equal(bytes_of("result"):sub(117), scratch.read(path):sub(117))
    for _, dtype in ipairs { "byte", "int", "long", "float", "double" } do
      local matrix = torch.tensor(NUMBERS, dtype):transpose(1, 2)
      matfile.save(path, "x", matrix)
      assert.same({ dtype, matrix:totable() }, { matfile.load(path, "x"):dtype(), matfile.load(path, "x"):totable() })
    end
    assert.error_matches(function() matfile.save(path, "a b", torch.zeros(1, 1)) end, "'a b' cannot be a name")
    assert.error_matches(function() matfile.save(path, "x", torch.zeros(1, 1, 1)) end, "two dimensions")
  end)
end)

describe("edges.truth", function()
  it("reads every annotator's boundaries, and what it has saved", function()
    truth.save(folder .. "/own.mat", torch.tensor(BOUNDARIES, "byte"):mul(255))
    for _, path in ipairs { file_of "truth", file_of "uncompressed", folder .. "/own.mat" } do
      local boundaries = truth.load(path)
      assert.same({ "byte", BOUNDARIES }, { boundaries:dtype(), boundaries:totable() })
    end
  end)

  it("names what a sound file lacks", function()
    assert_refused("is 2x2, but the first is 3x2", truth.load, file_of "uneven")
    assert_refused("no matrix named Boundaries", truth.load, file_of "unmarked")
    assert_refused("not a cell array", truth.load, file_of "bare")
  end)

  it("refuses a file that is cut short anywhere", function()
    for _, name in ipairs { "truth", "uncompressed" } do
      local whole = bytes_of(name)
      for length = 0, #whole - 1, 3 do
        assert_refused("", truth.load, scratch.write(folder .. "/cut.mat", whole:sub(1, length)))
      end
    end
  end)

  -- Uncompressed data has no checksum, so a changed pixel there is just another map.
  it("refuses a file with any byte altered, unless the map is intact", function()
    for name, checksummed in pairs { truth = true, uncompressed = false } do
      local whole, path = bytes_of(name), folder .. "/altered.mat"
      for place = 117, #whole do
        local altered = string.char(whole:byte(place) ~ 1 << place // 8 % 8)
        scratch.write(path, whole:sub(1, place - 1) .. altered .. whole:sub(place + 1))
        local loaded, result = pcall(truth.load, path)
        if not loaded then
          assert_refused("", truth.load, path)
        else
          assert(result:ne(torch.tensor(BOUNDARIES, "byte")):sum() <= (checksummed and 0 or 1), "byte " .. place)
        end
      end
    end
  end)

  it("reads in several loader workers at once", function()
    torch.setnumthreads(3)
    local path = file_of "truth"
    local loader <close> = data.Loader {
      samples = 30, workers = 3, sampler = data.SequentialSampler { batchSize = 30 },
      transform = function() return truth.load(path) end,
    }
    assert.equal(0, loader:batches()():ne(torch.tensor(BOUNDARIES, "byte")):sum())
  end)
end)
