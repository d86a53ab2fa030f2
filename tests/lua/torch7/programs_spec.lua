local image = require "image"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local function output_of(folder, script, ...)
  return program.output(program.run { cwd = folder, "--threads", "1", program.home .. "/" .. script, ... })
end

describe("a program in Torch7's style", function()
  local folder = scratch.folder()

  for _, name in ipairs { "mlp", "own_backward", "resnet" } do
    it("trains: " .. name, function()
      local output = output_of(folder, "tests/lua/torch7/programs/" .. name .. ".lua")
      assert(tonumber(output:match "score\t(%S+)") > 0.9, output)
      if name ~= "mlp" then return end
      local scores = torch.load(folder .. "/results/model.net"):forward(torch.Tensor { { 1, 1 }, { 1, -1 } })
      assert.same({ { 1 }, { 2 } }, select(2, scores:max(2)):totable())
      assert.matches("^loss\n%d%.%d+e%-01\n", scratch.read(folder .. "/results/train.log"))
    end)
  end

  it("is told what to do when it asks for a GPU", function()
    for _, code in ipairs {
      "require 'cutorch'", "require 'cunn'", "require 'cudnn'", "torch.ones(1):cuda()", "nn.Tanh():cuda()",
      "torch.CudaTensor(2)", "nn.Tanh():type 'torch.CudaTensor'",
    } do
      local ran, problem = pcall(load(code, "=", "t", { require = require, torch = torch, nn = require "nn" }))
      assert.is_false(ran)
      assert.matches("needs a GPU, and nnlua runs on CPUs.*torch.FloatTensor", tostring(problem))
    end
  end)
end)

describe("the example", function()
  local folder = scratch.folder()

  it("autoencoder learns", function()
    local output = output_of(folder, "recipes/examples/autoencoder.lua", "-side", "8", "-steps", "80")
    local left, variance = output:match "pictures: (%S+), of a variance of (%S+)"
    assert(tonumber(left) < 0.7 * tonumber(variance), output)
    assert.same({ 3, 16, 64 }, image.load(folder .. "/autoencoder.png"):size())
  end)

  it("U-Net learns", function()
    local output = output_of(folder, "recipes/examples/unet.lua", "-side", "8", "-depth", "1", "-steps", "50")
    assert(tonumber(output:match "all samples: +(%S+)%%") > 80, output)
    assert.same({ 3, 16, 64 }, image.load(folder .. "/unet.png"):size())
  end)

  it("recurrent network learns what needs a memory", function()
    local text = scratch.write(folder .. "/text", ("aab"):rep(20))
    local output = output_of(folder, "recipes/examples/char_rnn.lua", "-text", text, "-steps", "120", "-width", "16",
      "-length", "4")
    assert.matches(("aab"):rep(6), output)
  end)
end)
