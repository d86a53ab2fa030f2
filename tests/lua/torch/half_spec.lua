-- Half and bfloat16 tensors, against PyTorch's answers in tests/oracle/half.py.
local image = require "image"
local ranks = require "tests.support.ranks"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local ORACLE = "tests/oracle/half.safetensors"

local OPS = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = torch.cmul,
  div = function(a, b) return a / b end,
  times_number = function(a) return a * 0.1 end,
  over_large_number = function(a) return a / 100000 end,
  with_float = function(a, b) return a + b:float() end,
  with_the_other = function(a, b) return a:half() + b:bfloat16() end,
  with_long = function(a, b) return torch.cmul(a, b:long()) end,
  maximum = torch.cmax,
  equal_to_number = function(a) return (a * 0 + 0.1):eq(0.1) end,
  exp = function(a) return torch.exp(a) end,
  sigmoid = function(a) return torch.sigmoid(a) end,
  clamp = function(a) return torch.clamp(a, -0.3, 0.7) end,
  sum = function(a) return a:sum(2) end,
  mean = function(a) return a:mean(2) end,
  std = function(a) return a:std(2) end,
  cumsum = function(a) return a:cumsum(2) end,
  softmax = function(a) return a:softmax(2) end,
  mm = function(a, b) return a * b:t() end,
}

local function contents(x) return { x:dtype(), x:totable() } end

for dtype, class in pairs { half = "HalfTensor", bfloat16 = "BFloat16Tensor" } do
  describe("a " .. dtype .. " tensor", function()
    local answers = torch.load(ORACLE, { keepTypes = true })
    local rounded = answers[dtype .. ".rounded"]

    it("rounds to the nearest and ties to even", function()
      assert.same(contents(rounded), contents(answers.floats[dtype](answers.floats)))
      assert.same(contents(rounded), contents(torch[class](answers.floats:totable())))
    end)

    it("rounds a double once", function()
      local step = dtype == "half" and 2 ^ -10 or 2 ^ -7
      assert.equal(1 + step, torch.tensor({ 1 + step / 2 + 2 ^ -40 }, "double"):to(dtype)[1])
    end)

    it("gives PyTorch's types and bits", function()
      for name, op in pairs(OPS) do
        local result = op(answers.a:to(dtype), answers.b:to(dtype))
        assert.same(contents(answers[dtype .. "." .. name]), contents(result), name)
      end
    end)

    it("sums to a number that is not rounded", function()
      assert.equal(70001, torch.ones(70001):to(dtype):sum())
    end)

    it("draws uniform numbers below 1", function()
      local largest = torch[class](20000):uniform():max()
      assert.equal(1 - (dtype == "half" and 2 ^ -11 or 2 ^ -8), largest)
    end)

    it("prints", function()
      assert.equal(("  1.5000  -0.2500\n[torch.%s of size 2]"):format(class), tostring(torch[class] { 1.5, -0.25 }))
    end)

    it("is saved as an image", function()
      local path = scratch.folder() .. "/grey.png"
      image.save(path, torch[class] { { { 0, 0.75, 1 } } })
      assert.same({ { { 0, 191, 255 } } }, image.load(path, 1, "byte"):totable())
    end)

    it("comes back from torch.save, and from other programs' files on request", function()
      local folder = scratch.folder()
      torch.save(folder .. "/own", { x = rounded })
      assert.same(contents(rounded), contents(torch.load(folder .. "/own").x))
      for _, writer in ipairs { "torch.pytorch.write", "torch.mindspore_writer" } do
        require(writer)(folder .. "/other", { x = rounded })
        assert.same(contents(rounded), contents(torch.load(folder .. "/other", { keepTypes = true }).x))
        assert.same(contents(rounded:float()), contents(torch.load(folder .. "/other").x))
      end
      assert.same(contents(rounded:float()), contents(torch.load(ORACLE)[dtype .. ".rounded"]))
    end)
  end)
end

describe("collectives on 16-bit tensors", function()
  it("sum in float, and keep the type", function()
    local status, output, errors = ranks.run(3, { "--threads", "1", "-e", [[
      local world = dist.world
      for _, dtype in ipairs { "half", "bfloat16" } do
        local x, large = torch.ones(3):to(dtype), dtype == "half" and 2048 or 256
        x[world:rank() + 1] = large -- to which adding 1 in 16 bits does nothing
        assert(world:allreduce(x:clone()):eq(large + 2):all() and world:allreduce(x:clone(), "max"):eq(large):all())
        assert(world:allgather(x)[2]:dtype() == dtype and world:allgather(x)[2][2] == large)
        assert(world:broadcast(x)[1] == large)
      end
      io.write "="
    ]] })
    assert.same({ 0, "===", "" }, { status, output, errors })
  end)
end)
