-- Our side of an inference benchmark: nnlua bench/infer.lua CLASSIFIER BATCH [FILE]
-- For each line of input it runs for that many seconds, and prints the median run's. With FILE it exports ONNX instead.
local models = require "models"
local sys = require "sys"
local torch = require "torch"

local model, side = models.classifier(arg[1], { classes = 1000 }), models.describe(arg[1]).size
model:evaluate()
if arg[3] then return require("onnx").export(arg[3], model, { 1, 3, side, side }) end

local images = torch.randn(tonumber(arg[2]), 3, side, side)
for line in io.lines() do
  local times, finish = {}, sys.clock() + (tonumber(line) or 0)
  repeat
    local start = sys.clock()
    model:forward(images)
    table.insert(times, sys.clock() - start)
  until sys.clock() > finish
  table.sort(times)
  io.write(times[(#times + 1) // 2], "\n"):flush()
end
