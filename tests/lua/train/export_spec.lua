local checkpoint = require "train.checkpoint"
local export = require "train.export"
local nn = require "nn"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local weights = require "train.weights"

describe("exporting", function()
  local folder = scratch.folder()
  local about = checkpoint.describe("weights", "classify", { "cat", "né\xFF" }, { arch = "tiny" })

  local function network()
    local model = nn.Sequential():add("z", nn.SpatialConvolution(2, 2, 2, 2)):add("a", nn.SpatialBatchNormalization(2))
    for _, tensor in pairs(model:state()) do
      tensor:copy(torch.range(1, tensor:nElement()):typeAs(tensor))
    end
    return model
  end

  it("is checked by train.weights too", function()
    weights.checkExport(folder .. "/model.safetensors")
    assert.error_matches(function() weights.checkExport "model.txt" end, "the name must end in")
  end)

  for _, ending in ipairs { "safetensors", "pth" } do
    it("keeps the tensors, classes and settings in ." .. ending, function()
      local model, path = network(), folder .. "/new/model." .. ending
      export.write(path, model, about, { 1, 2, 2, 2 })
      local file = weights.read(path, "classify")
      assert.same(about, file.about)
      for name, tensor in pairs(model:state()) do
        assert.same({ tensor:dtype(), tensor:size() }, { file.state[name]:dtype(), file.state[name]:size() })
        assert.is_true(tensor:equal(file.state[name]))
      end
    end)
  end

  -- After a change to the writer, export this again and check it with tests/oracle/weights_peer.py.
  it("writes the .pth that PyTorch accepts, byte for byte", function()
    export.write(folder .. "/model.pth", network(), about, {})
    local names = torch.keys(torch.load(folder .. "/model.pth"))
    assert.same({ "z.weight", "z.bias", "a.weight" }, { table.unpack(names, 1, 3) })
    assert.is_true(scratch.read("tests/oracle/export.pth") == scratch.read(folder .. "/model.pth"))
  end)

  it("gives a .ckpt MindSpore's names", function()
    local model, path = network(), folder .. "/model.ckpt"
    export.write(path, model, about, {})
    local names = "z.weight z.bias a.gamma a.beta a.moving_mean a.moving_variance"
    assert.equal((names:gsub("%S+", "network.%0")), table.concat(torch.keys(torch.load(path)), " "))
    for name, tensor in pairs(weights.read(path).state) do assert.is_true(tensor:equal(model:state()[name])) end
  end)

  it("leaves the old file when writing fails", function()
    local path = scratch.write(scratch.folder() .. "/model.pth", "old")
    assert.has_error(function() export.write(path, network(), { classes = { print } }, {}) end)
    assert.same({ "old", { "model.pth" } }, { scratch.read(path), sys.list(sys.parent(path)) })
  end)

  it("refuses an unknown ending, a checkpoint's name and a folder beforehand", function()
    local function refusal(path) return tostring(select(2, pcall(export.check, path))) end
    for _, path in ipairs { "a.safetensors", "a.PTH", "a.onnx" } do export.check(path) end
    assert.matches("must end in .safetensors, .pth or .onnx", refusal "model")
    assert.matches("checkpoint's name", refusal "checkpoint-00000001.safetensors")
    assert.matches("is a folder", refusal(scratch.mkdir(folder .. "/folder.pth")))
  end)
end)
