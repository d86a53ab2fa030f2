local Lambda = require "tests.support.lambda"
local mistake = require "nnlua.mistake"
local nn = require "nn"
local onnx = require "onnx"
local read = require "tests.support.onnx_file"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

describe("onnx.export", function()
  local folder = scratch.folder()
  local path = folder .. "/model.onnx"

  it("stores metadata, and names nested inputs and outputs by their place", function()
    local model = Lambda(function(input) return { input.left + 1, { scores = input.right * 2 } } end)
    onnx.export(path, model, { left = { 1, 2 }, right = { 1, 3 } }, { metadata = { classes = '["é\0"]', empty = "" } })
    local file = read(path)
    assert.same({ classes = '["é\0"]', empty = "" }, file.metadata)
    assert.same({ "in input.left 1[batch,2]", "in input.right 1[batch,3]" }, { table.unpack(file.lines, 2, 3) })
    assert.same({ "out output.0 1[batch,2]", "out output.1.scores 1[batch,3]" }, { table.unpack(file.lines, 6) })
  end)

  it("writes a shared weight once, in the model's type, and keeps names apart", function()
    local layer = nn.Linear(2, 2, false):double()
    onnx.export(path, nn.Sequential():add("a", layer):add("b", layer), { 1, 2 }, { outputs = { "a.weight" } })
    assert.same({
      "ir 8 opset 17",
      "in input 11[batch,2]",
      "a/Gemm = Gemm(input 11[2,2]a.weight_2) transB=1",
      "a.weight = Gemm(a/Gemm 11[2,2]a.weight_2) transB=1",
      "out a.weight 11[batch,2]",
    }, read(path).lines)
  end)

  it("leaves modes, buffers, outputs, the generator and a pending backward as they were", function()
    local counter = Lambda(function(x, self)
      if not self.train then self.calls:add(1) end
      return x
    end)
    counter.calls = torch.zeros(1)
    local model = nn.Sequential():add(nn.Linear(2, 2)):add(nn.BatchNormalization(2)):add(nn.Dropout()):add(counter)
    model:get(2):evaluate()
    local x = torch.randn(4, 2)
    local output, generator = model:forward(x), torch.getRNGState()
    local gradient = model:backward(x, output):clone()
    onnx.export(path, model, { 1, 2 })
    assert.same({ true, false, true }, { model.train, model:get(2).train, model:get(3).train })
    assert.equal(0, counter.calls[1])
    assert.is_true(rawequal(output, model.output))
    assert.equal(nn.Module.forward, model.forward)
    assert.same(generator, torch.getRNGState())
    assert.same(gradient:totable(), model:backward(x, output):totable())
  end)

  it("takes a value that is read from the weights alone as a constant", function()
    local model = Lambda(function(x, self) return x * self.weight:sum():item() end)
    model.weight = torch.Tensor { 1, 2 }
    onnx.export(path, model, { 1, 2 })
    assert.equal("output = Mul(input 1[]3)", read(path).lines[3])
  end)

  describe("refuses by name, and keeps the old file,", function()
    local Opaque = torch.class("tests.Opaque", "nn.Module", {})
    function Opaque.updateOutput(_, x) return x * 2 end
    function Opaque.updateGradInput(_, _, gradient) return gradient * 2 end
    local always_training = nn.BatchNormalization(4)
    always_training.evaluate = function() end
    local sized = Lambda(function(x, self)
      self._scratch:resize(x:size(1), 4):narrow(2, 1, 2):copy(x:narrow(2, 1, 2))
      return self._scratch
    end)
    sized._scratch = torch.zeros(1000)

    local READS, UNLIKE = "forward reads a value that depends on the input", "is not recorded alike for inputs of size"
    for _, case in ipairs {
      { "a hand-written backward", Opaque(), "a module with a hand-written backward is opaque" },
      { "a branch on a value", function(x) return x:sum():item() > 0 and x or -x end, READS },
      { "a read after a fused op", function(x) return x * nn.ReLU():forward(x * 2):sum():item() end, READS },
      { "a read of the input itself", function(x) return x + x:detach() end, READS },
      { "a selection by a mask", function(x) return x[x:gt(0)] end, READS },
      { "noise", function(x) return x + torch.randn(4) end, "forward draws random numbers" },
      { "batch statistics", always_training, "batch normalisation uses the batch's own statistics" },
      { "a branch on the batch size", function(x) return x:size(1) > 8 and torch.exp(x) or torch.sin(x) end, UNLIKE },
      { "another input at another size", function(x) return torch.csub(x:size(1) > 8 and x or -x, -x) end, UNLIKE },
      { "a special case for one sample", function(x) return x:size(1) == 1 and x * 2 or x end, UNLIKE .. " 1x4 and" },
      { "a loop over the batch", function(x) return torch.cat(x:split(1), 2) end, "cat " .. UNLIKE },
      { "a rounded size", function(x) return x:narrow(1, 1, x:size(1) // 2) end, "narrow uses a number that follows" },
      { "a root of a size", function(x) return x * math.sqrt(x:size(1)) end, "mul uses a number that follows" },
      { "a constant that grows", function(x) return torch.mm(torch.eye(x:size(1)), x) end, "mm reads a constant" },
      { "an old scratch tensor", sized, "uses a scratch tensor that earlier calls have sized" },
    } do
      it(case[1], function()
        local module = type(case[2]) == "function" and Lambda(case[2]) or case[2]
        local model = nn.Sequential():add("body", nn.Sequential():add(nn.Identity()):add(module)):add(nn.Tanh())
        scratch.write(path, "old")
        local exported, problem = pcall(onnx.export, path, model, { 1, 4 })
        assert.is_true(not exported and mistake.is(problem))
        assert.matches(case[3], problem.message, 1, true)
        assert.matches(("(in body.1, an %s)"):format(torch.type(module)), problem.message, 1, true)
        assert.same({ { "model.onnx" }, "old", true }, { sys.list(folder), scratch.read(path), model.train })
      end)
    end
  end)

  it("says what is wrong with its arguments", function()
    local model = nn.Linear(2, 2)
    for expected, arguments in pairs {
      ["expected 2 input features"] = { path, model, { 1, 3 } },
      ["cannot have the size 0"] = { path, model, { 1, 0 } },
      ["the input is a shape"] = { path, model },
      ["expected a module"] = { path, {}, { 1, 2 } },
      ["has no option 'opset'"] = { path, model, { 1, 2 }, { opset = 11 } },
      ["outputs must list a name for each of the model's 1"] = { path, model, { 1, 2 }, { outputs = { "a", "b" } } },
      ["'input' cannot name an output"] = { path, model, { 1, 2 }, { outputs = { "input" } } },
      ["metadata 'epoch' is not UTF-8 text"] = { path, model, { 1, 2 }, { metadata = { epoch = 3 } } },
      ["forward returns no tensor"] = { path, Lambda(function() return 1 end), { 1, 2 } },
      ["the window of pooling changes"] = { path, Lambda(function(x)
        return nn.SpatialMaxPooling { kernel = { x:size(3), 1 } }:forward(x)
      end), { 1, 1, 4, 4 }, { freeSize = true } },
      ["cannot write " .. folder .. "/no/model.onnx"] = { folder .. "/no/model.onnx", model, { 1, 2 } },
    } do
      assert.matches(expected, tostring(select(2, pcall(onnx.export, table.unpack(arguments)))), 1, true)
    end
  end)
end)
