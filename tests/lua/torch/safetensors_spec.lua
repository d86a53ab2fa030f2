local json = require "sys.json"
local mistake = require "nnlua.mistake"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local torch = require "torch"

describe("safetensors", function()
  local path = scratch.folder() .. "/file.safetensors"

  local function round_trip(value)
    torch.save(path, value)
    return torch.load(path)
  end

  local function refusal(content)
    local loaded, problem = pcall(torch.load, scratch.write(path, content))
    assert.is_false(loaded)
    assert.is_true(mistake.is(problem), tostring(problem))
    assert.matches(path, tostring(problem), 1, true)
    assert.not_matches("\n", tostring(problem))
    return tostring(problem)
  end

  it("keeps tensors of every type, shape and stride", function()
    local values = torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    local scalar = torch.empty("long", {}):fill(math.maxinteger)
    for _, tensor in ipairs {
      values, values:byte(), values:int(), values:long(), values:double(), values:t(), values:narrow(2, 2, 1), scalar,
      torch.empty("float", { 0, 3 }),
    } do
      local loaded = round_trip(tensor)
      assert.equal(tensor:dtype(), loaded:dtype())
      assert.same(tensor:size(), loaded:size())
      assert.is_true(tensor:equal(loaded))
    end
  end)

  it("stores a flat table under exactly its names, aligned and without gaps", function()
    torch.save(path, { ["a.bytes"] = torch.ByteTensor { 1, 2, 3 }, ["b é"] = torch.DoubleTensor { 0.5 } })
    local text, after = string.unpack("<s8", scratch.read(path))
    local header = json.decode(text)
    assert.equal(0, #text % 8)
    assert.same({ dtype = "F64", shape = { 1 }, data_offsets = { 0, 8 } }, header["b é"])
    assert.same({ dtype = "U8", shape = { 3 }, data_offsets = { 8, 11 } }, header["a.bytes"])
    assert.equal(string.pack("<d", 0.5) .. "\1\2\3", scratch.read(path):sub(after))
  end)

  it("keeps plain data exactly", function()
    local value = {
      integers = { math.maxinteger, math.mininteger, 0 },
      floats = { 1 / 3, 2.0, 5e-324, math.huge, -math.huge },
      text = { "", "i:5", "\0\xFF\n", 'é"' },
      keys = { [0] = "zero", [2.5] = false, [true] = {}, ["\xFF"] = 1, "first", ["1"] = "text" },
    }
    local loaded = round_trip(value)
    assert.same(value, loaded)
    assert.equal("float", math.type(loaded.floats[2]))
    assert.equal("integer", math.type(loaded.integers[3]))
    assert.equal(-math.huge, 1 / round_trip(-0.0))
    local nan = round_trip(0 / 0)
    assert.is_true(nan ~= nan)
    assert.is_false(round_trip(false))
  end)

  it("keeps apart tensors whose places have the same name", function()
    local one, two, three = torch.Tensor { 1 }, torch.Tensor { 2 }, torch.Tensor { 3 }
    local loaded = round_trip { a = { b = one }, ["a.b"] = two, __metadata__ = three }
    assert.same({ 1, 2, 3 }, { loaded.a.b[1], loaded["a.b"][1], loaded.__metadata__[1] })
  end)

  it("refuses what is not data, and leaves the old file", function()
    torch.save(path, 1)
    local loop = {}
    loop[1] = loop
    assert.error_matches(function() torch.save(path, { a = { print } }) end, "function at a.1")
    assert.error_matches(function() torch.save(path, loop) end, "holds itself")
    assert.error_matches(function() torch.save(path, setmetatable({}, {})) end, "an object")
    assert.equal(1, torch.load(path))
  end)

  it("reads a description, and only the tensors that are wanted", function()
    safetensors.write(path, { a = torch.ones(20000), b = torch.ones(2) }, { version = 1 })
    local value, about = safetensors.read(path, function(name) return name == "b" end)
    assert.same({ false, { 1, 1 }, { version = 1 } }, { value.a, value.b:totable(), about })
  end)

  it("widens the types in a file from Python", function()
    local file = torch.load("tests/oracle/safetensors_types.safetensors")
    local function contents(name) return { file[name]:dtype(), file[name]:totable() } end
    assert.same({ "float", { { 0, 1, -2.5 }, { 65504, 2 ^ -24, math.huge } } }, contents "f16")
    assert.same({ "float", torch.range(0, 1499):totable() }, contents "f16_long")
    assert.same({ "float", { 1, -0.15625, 2 ^ 100 } }, contents "bf16")
    assert.same({ "byte", { 1, 0, 1 } }, contents "bool")
    assert.same({ "int", { -128, 127 } }, contents "i8")
    assert.same({ "int", { -32768, 32767 } }, contents "i16")
    assert.same({ "int", { 0, 65535 } }, contents "u16")
    assert.same({ "long", { 0, (1 << 32) - 1 } }, contents "u32")
    assert.same({ 0, 7, { 0, 3 } }, { file.scalar:dim(), file.scalar:item(), file.empty:size() })
  end)

  it("refuses a file cut anywhere, and never misreads one with a changed byte", function()
    torch.save(path, { step = 12, x = torch.Tensor { 1, 2 } })
    local whole = scratch.read(path)
    for at = 1, #whole do
      refusal(whole:sub(1, at - 1))
      local changed = whole:sub(1, at - 1) .. string.char(whole:byte(at) ~ 1) .. whole:sub(at + 1)
      local loaded, value = pcall(torch.load, scratch.write(path, changed))
      if loaded then -- the checksum's own name was hit
        assert.same({ 12, { 1, 2 } }, { value.step, value.x:totable() })
      else
        assert.is_true(mistake.is(value), tostring(value))
      end
    end
  end)

  it("checks a header against the file before allocating", function()
    local function file(entry, bytes) return string.pack("<s8", '{"x":' .. entry .. "}") .. ("\0"):rep(bytes) end
    local function entry(dtype, shape, offsets)
      return ('{"dtype":"%s","shape":%s,"data_offsets":%s}'):format(dtype, shape, offsets)
    end
    assert.matches("cut short", refusal(file(entry("U8", "[1000000000000]", "[0,1000000000000]"), 4)))
    assert.matches("larger than the limit", refusal(file(entry("U8", "[4294967296,4294967296]", "[0,0]"), 0)))
    assert.matches("damaged shape", refusal(file(entry("U8", "[-1]", "[0,4]"), 4)))
    assert.matches("do not match", refusal(file(entry("F32", "[2]", "[0,4]"), 4)))
    assert.matches("gap", refusal(file(entry("F32", "[1]", "[4,8]"), 8)))
    assert.matches("after its last", refusal(file(entry("F32", "[1]", "[0,4]"), 8)))
    assert.matches("F8_E4M3", refusal(file(entry("F8_E4M3", "[4]", "[0,4]"), 4)))
    assert.matches("no type", refusal(file("null", 0)))
  end)

  it("loads its own files without their description", function()
    safetensors.write(path, { count = 3 }, { kind = "weights" })
    assert.same({ { count = 3 } }, { safetensors.load(path) })
  end)

  it("names another format where only its own will do", function()
    local _, problem = pcall(safetensors.read, scratch.write(path, "PK\3\4" .. ("\0"):rep(40)))
    assert.matches("it is a PyTorch or zip file, not a safetensors file", tostring(problem))
  end)
end)
