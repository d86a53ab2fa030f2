-- Other programs' files, most of them recorded by tests/oracle/weights.py.
local Archive = require "sys.archive"
local mistake = require "nnlua.mistake"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local RECORDED = "tests/oracle/weights/"
local path = scratch.folder() .. "/file"

local function plain(value)
  if torch.isTensor(value) then return { [value:dtype()] = value:dim() == 0 and value:item() or value:totable() } end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do copy[key] = plain(item) end
  return copy
end

local function refusal(file)
  local loaded, problem = pcall(torch.load, file)
  assert.is_false(loaded)
  assert.is_true(mistake.is(problem), tostring(problem))
  assert.matches(file, tostring(problem), 1, true)
  assert.not_matches("\n", tostring(problem))
  return tostring(problem)
end

local function zipped(entries)
  sys.replace(path, function(file, check)
    local archive = Archive(file, check)
    for name, text in pairs(entries) do archive:add("folder/" .. name, text) end
    archive:finish()
  end)
  return path
end

describe("a PyTorch file", function()
  for _, name in ipairs { "tensors.pth", "tensors_deflated.pth", "tensors_legacy.pth" } do
    it("has tensors of every type and stride in " .. name, function()
      local file = torch.load(RECORDED .. name)
      assert.same({
        grid = { float = { { 0, 1, 2, 3 }, { 4, 5, 6, 7 }, { 8, 9, 10, 11 } } },
        transposed = { float = { { 0, 4, 8 }, { 1, 5, 9 }, { 2, 6, 10 }, { 3, 7, 11 } } },
        corner = { float = { { 5, 7 }, { 9, 11 } } },
        expanded = { float = { { 2, 2 }, { 2, 2 } } },
        half = { float = { 1, -2.5, 65504 } },
        bfloat16 = { float = { -0.15625, 2 ^ 100 } },
        double = { double = { 0.1 } },
        long = { long = -(1 << 40) },
        short = { int = { -300 } },
        bool = { byte = { 1, 0 } },
        empty = { float = {} },
        parameter = { float = { 3 } },
        tagged = { float = { 5 } },
      }, plain(file))
      assert.same({ 0, 3 }, file.empty:size())
      assert.same({ "grid", "transposed", "corner" }, { table.unpack(torch.keys(file), 1, 3) })
      file.corner:fill(-1)
      assert.same({ 4, -1, 6, -1 }, file.grid[2]:totable())
    end)
  end

  it("may be big-endian, have untyped storages, or be a tar file from Python 2", function()
    assert.same({ { float = { 1.5, -2 } }, { float = { 0.25, 3 } } }, plain(torch.load(RECORDED .. "big_endian.pth")))
    assert.same({ int = { 1, 65535 } }, plain(torch.load(RECORDED .. "untyped.pth")))
    local wanted = { weight = { float = { { 0, 2 }, { 1, 3 } } }, bias = { float = { 4, 5 } }, id = 140000000000000 }
    assert.same(wanted, plain(torch.load(RECORDED .. "tar.pth")))
  end)

  for protocol = 2, 5 do
    it("has Python's values as plain ones, and runs nothing, in protocol " .. protocol, function()
      local file = plain(torch.load(RECORDED .. "protocol" .. protocol .. ".pth"))
      local grid = { { 0, 1, 2 }, { 3, 4, 5 } }
      assert.matches("io%.open$", file.command.__class)
      assert.is_false(sys.isFile("ran.txt"))
      assert.same({
        numbers = { 0, 300, -70000, 1 << 40, 2 ^ 70, 0.1, true, false },
        text = { "é", "\0\xFF", "", "ab" },
        holes = { [2] = 2 },
        by_number = { [7] = "seven", [0] = "zero" },
        set = { 3 },
        default = { a = { 1 } },
        arguments = { lr = 0.5, arch = "resnet18" },
        unknown = { __class = "__main__.Settings", depth = 1, child = { __class = "__main__.Settings", depth = 2 } },
        command = { __class = file.command.__class, __arguments = { "ran.txt", "w" } },
        torch = { { 2, 3 }, "torch.float16", "cuda:1" },
        scalars = { 76.5, 0.5, -3, true, "né" },
        arrays = { { float = grid }, { float = grid }, { int = grid }, { float = grid } },
        permuted = { double = { { { 0, 1 }, { 4, 5 } }, { { 2, 3 }, { 6, 7 } } } },
        objects = { "a", 1 },
      }, file)
    end)
  end

  for _, name in ipairs { "module.pth", "module_legacy.pth" } do
    it("has a whole module as its state dict in " .. name, function()
      local state = torch.load(RECORDED .. name)
      local names = torch.keys(state)
      assert.same({
        "0.conv.weight", "0.bn.weight", "0.bn.bias", "0.bn.running_mean", "0.bn.running_var",
        "0.bn.num_batches_tracked", "2.weight", "2.bias",
      }, names)
      for i, key in ipairs(names) do assert.is_true(state[key]:eq(i):all()) end
    end)
  end

  it("is refused by name if it has what no tensor here can hold, or is TorchScript", function()
    assert.matches("sparse", refusal(RECORDED .. "sparse.pth"))
    assert.matches("ComplexFloat", refusal(RECORDED .. "complex.pth"))
    assert.matches("TorchScript", refusal(zipped { ["data.pkl"] = "N.", ["constants.pkl"] = ")." }))
    assert.matches("torch.save did not write", refusal(zipped { ["weights.npy"] = "" }))
  end)

  it("is checked against its storages before anything is allocated", function()
    local function tensor(count, offset, size, stride)
      local function integer(value) return "\x8A\8" .. string.pack("<i8", value) end
      local storage = "(U\7storagectorch\nFloatStorage\nU\0010U\3cpu" .. integer(count) .. "tQ"
      local view = integer(offset) .. integer(size) .. "\x85" .. integer(stride) .. "\x85"
      local pickle = "ctorch._utils\n_rebuild_tensor\n(" .. storage .. view .. "tR."
      return zipped { ["data.pkl"] = pickle, ["data/0"] = string.pack("<fff", 1, 2, 3) }
    end
    assert.same({ 1, 3 }, torch.load(tensor(3, 0, 2, 2)):totable())
    assert.matches("wrong size", refusal(tensor(1 << 40, 0, 1, 1)))
    for _, view in ipairs { { 1, 2, 2 }, { 3, 1, 1 }, { -1, 1, 1 }, { 2, 2, -1 }, { 0, 5, 1 << 62 } } do
      assert.matches("outside storage", refusal(tensor(3, table.unpack(view))))
    end
    assert.matches("repeats storage .* limit of 16777216", refusal(tensor(3, 0, 1 << 40, 0)))
    assert.matches("larger than the limit", refusal(tensor(3, 0, 1 << 60, 0)))
  end)

  it("is refused if its pickle is endless", function()
    local function pickled(pickle) return refusal(zipped { ["data.pkl"] = pickle .. "." }) end
    local function module(children) return "cm\nM\n)\x81q\1}(U\11_parameters}U\8_modules}(" .. children .. "uub" end
    assert.matches("holds itself", pickled "]q\0h\0a")
    assert.matches("data.pkl unpacks to .* over the limit", refusal(RECORDED .. "inflating.pth"))
    assert.matches("nested", pickled("N" .. ("\x85"):rep(1000)))
    assert.matches("cut short", pickled("\x8E" .. string.pack("<i8", 1 << 50)))
    assert.matches("module that holds itself", pickled(module "U\1ah\1"))
    local long = "X" .. string.pack("<s4", ("n"):rep(100))
    local doubling = module(long .. "h\2U\1bh\2") .. "q\2"
    assert.matches("repeats its own values", pickled(module "" .. "q\2" .. doubling:rep(60)))
  end)

  it("may have a bytearray as text, or a subclass of Tensor by an old name", function()
    local bytearray = "c__builtin__\nbytearray\nX\3\0\0\0a\u{FF}U\7latin-1\x86R."
    assert.equal("a\xFF", torch.load(zipped { ["data.pkl"] = bytearray }))
    local view = "((U\7storagectorch\nFloatStorage\nU\0010U\3cpuK\1tQK\0K\1\x85K\1\x85t"
    local subclass = "ctorch.tensor\n_rebuild_from_type\n(ctorch._utils\n_rebuild_tensor\ncm\nT\n" .. view .. "}tR."
    assert.same({ 7 }, torch.load(zipped { ["data.pkl"] = subclass, ["data/0"] = string.pack("<f", 7) }):totable())
  end)

  it("may have zeros for checksums", function()
    local recorded = RECORDED .. "tensors.pth"
    local unchecked, count = scratch.read(recorded):gsub("(PK\1\2" .. ("."):rep(12) .. ")....", "%1\0\0\0\0")
    assert.is_true(count > 2)
    assert.same(plain(torch.load(recorded)), plain(torch.load(scratch.write(path, unchecked))))
  end)

  it("is refused if a byte of a storage has changed", function()
    local changed, count = scratch.read(RECORDED .. "tensors.pth"):gsub(string.pack("<ff", 10, 11), ("\0"):rep(8))
    assert.equal(1, count)
    assert.matches("data/0.* checksum", refusal(scratch.write(path, changed)))
  end)
end)

describe("a MindSpore file", function()
  local whole = scratch.read(RECORDED .. "mindspore.ckpt")

  it("has sliced tensors, single numbers and text, with or without a checksum", function()
    for _, content in ipairs { whole, whole:sub(1, -18) } do
      local file = plain(torch.load(scratch.write(path, content)))
      assert.same({ float = { { 0, 1, 2 }, { 3, 4, 5 } } }, file["network.conv.weight"])
      assert.same({ float = { 1.5 } }, file["network.bn.gamma"])
      assert.same({ { float = 0.25 }, { long = 7 }, "né" }, { file.learning_rate, file.epoch_num, file.note })
    end
  end)

  it("is refused if it lacks a slice or its checksum is wrong", function()
    assert.matches("conv.weight.* do not match", refusal(scratch.write(path, whole:sub(1, 2 + whole:byte(2)))))
    assert.matches("checksum", refusal(scratch.write(path, (whole:gsub("gamma", "gamme")))))
  end)
end)

describe("torch.load", function()
  it("says what a file is when it is not weights", function()
    for content, what in pairs {
      [""] = "empty",
      ["\n\n<!DOCTYPE html><html>Sign in"] = "web page",
      ["version https://git-lfs.github.com/spec/v1\n"] = "Git LFS pointer",
      ["\x80\4\x95\2\0\0\0\0\0\0\0}."] = "Python pickle",
      ["epoch,loss\n"] = "not a safetensors, PyTorch, Torch7 or MindSpore file",
    } do
      assert.matches(what, refusal(scratch.write(path, content)))
    end
  end)

  it("refuses a file that is cut short, and has only clear errors for a changed byte", function()
    local generator = torch.Generator(1)
    for _, name in ipairs(sys.list(RECORDED)) do
      local whole = scratch.read(RECORDED .. name):gsub("crc_num.*", "") -- MindSpore's checksum would catch it all
      local needed = #whole:match("^.*[^\0]") -- a tar file ends in padding
      for _, length in ipairs { 20, needed // 2, needed - 1 } do refusal(scratch.write(path, whole:sub(1, length))) end
      for _ = 1, 20 do
        local at = generator:random(#whole)
        local changed = whole:sub(1, at - 1) .. string.char(generator:random(0, 255)) .. whole:sub(at + 1)
        local loaded, problem = pcall(torch.load, scratch.write(path, changed))
        assert.is_true(loaded or mistake.is(problem), tostring(problem))
      end
    end
  end)
end)
