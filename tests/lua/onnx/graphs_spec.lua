local cases = require "tests.support.onnx_cases"
local onnx = require "onnx"
local program = require "tests.support.program"
local read = require "tests.support.onnx_file"
local scratch = require "tests.support.scratch"

local function verified_graphs()
  local graphs, name = {}, nil
  for line in scratch.read(program.home .. "/tests/oracle/onnx_export.txt"):gmatch "[^\n]+" do
    if line:find "^# " then
      name = line:sub(3)
      graphs[name] = {}
    else
      table.insert(graphs[name], line)
    end
  end
  return graphs
end

describe("an ONNX graph", function()
  local path, verified = scratch.folder() .. "/model.onnx", verified_graphs()

  for _, case in ipairs(cases) do
    it("is the one that ONNX Runtime verified for " .. case.name, function()
      local model = case.build()
      onnx.export(path, model, case.input, case.options)
      local file = read(path)
      assert.same(verified[case.name], file.lines)
      for key, tensor in pairs(model:state()) do
        if not key:find "num_batches_tracked$" then
          assert.same(tensor:reshape(tensor:nElement()):totable(), file.initializers[key].values)
        end
      end
    end)
  end

  it("of the re-identification model has only the operators that a server expects", function()
    onnx.export(path, require "models.reid" { classes = 3, backbone = "tiny" }, { 1, 3, 32, 16 })
    local file = read(path)
    assert.same({
      Conv = 6, BatchNormalization = 7, Relu = 4, Add = 2, MaxPool = 1, GlobalAveragePool = 1, Flatten = 1,
    }, file.operators)
    assert.is_nil(file.initializers["classifier.weight"])
  end)
end)
