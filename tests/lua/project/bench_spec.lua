-- The layer benchmark reads the profile's wording, and would time the wrong thing if that changed.
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local MODEL = [[return function(options)
  local model = nn.Sequential():add(nn.SpatialConvolution(3, 4, { kernel = { 1, 3 }, stride = 2, bias = false }))
  for _, reach in ipairs { 1, 1, 2 } do
    model:add(nn.SpatialBatchNormalization(4)):add(nn.ReLU())
    model:add(nn.SpatialConvolution(4, 4, { kernel = 3, pad = reach, dilation = reach, groups = 2, bias = false }))
  end
  return model:add(nn.GlobalAveragePooling()):add(nn.Linear(4, options.classes))
end]]

it("bench/convolutions.lua lists each distinct layer with its counts and stages", function()
  local model = scratch.write(scratch.folder() .. "/model.lua", MODEL)
  local status, out, err = program.run { "bench/convolutions.lua", model, "side=9", "batch=5" }
  assert.same({ 0, "" }, { status, err })
  assert.equal("5x3x9x9,filters=4,kernel=1x3,stride=2,pad=0\n5x4x5x4,filters=4,kernel=3,pad=1,groups=2\n"
    .. "5x4x5x4,filters=4,kernel=3,pad=2,dilation=2,groups=2\n", (out:gsub(",forward[^\n]*", "")))
  assert.matches("pad=1,groups=2,forward=2+normalize+activate+moments,", out, 1, true)
  assert.matches(",data=2+normalize+activate+gate+sums", out, 1, true)
end)

it("the profile names every stage of a bottleneck's backward pass, the longest list that there is", function()
  local status, out, err = program.run { "bench/convolutions.lua", "reid", "height=128", "width=64" }
  assert.same({ 0, "" }, { status, err })
  assert.matches("weight=3+terms+normalize+activate+gate+sums+both", out, 1, true)
end)
