-- A small U-Net labels each pixel as background, disc or square.
local nn = require "nn"
local optim = require "optim"
local scenes = require "scenes"
local torch = require "torch"

local cmd = torch.CmdLine()
cmd:option("-steps", 400, "training steps")
cmd:option("-side", 32, "of the pictures; a multiple of 2^depth")
cmd:option("-depth", 3, "how many times the pictures are halved")
cmd:option("-width", 8, "channels at full size")
cmd:option("-picture", "unet.png", "where to save some pictures above their labels")
local opt = cmd:parse(arg)

local function block(from, to)
  return nn.Sequential()
    :add(nn.SpatialConvolution(from, to, { kernel = 3, pad = 1, bias = false }))
    :add(nn.SpatialBatchNormalization(to)):add(nn.ReLU())
end

-- One level of the U, with all those below it. Only the forward pass is written; its gradient is derived.
local Level = torch.class("nn.UNetLevel", "nn.Module")

function Level:__init(inputs, width, depth)
  self.down = block(inputs, width)
  if depth == 0 then return end
  self.below = nn.Sequential()
    :add(nn.SpatialMaxPooling { kernel = 2 })
    :add(Level(width, 2 * width, depth - 1))
    :add(nn.SpatialFullConvolution(2 * width, width, { kernel = 2, stride = 2 }))
  self.up = block(2 * width, width)
end

function Level:updateOutput(input)
  local features = self.down:forward(input)
  return self.below and self.up:forward(torch.cat(features, self.below:forward(features), 2)) or features
end

local classes = #scenes.classes
local model = nn.Sequential():add(Level(3, opt.width, opt.depth)):add(nn.SpatialConvolution(opt.width, classes, 1, 1))
local criterion, adam = nn.CrossEntropyCriterion(), optim.Adam(model, { lr = 1e-2 })
local schedule = optim.schedule.cosine(opt.steps)

for step = 1, opt.steps do
  local pictures, labels = scenes.draw(16, opt.side)
  local logits = model:forward(pictures)
  local loss = criterion:forward(logits, labels)
  model:zeroGradParameters()
  model:backward(pictures, criterion:backward(logits, labels))
  adam:setRateFactor(schedule(step - 1))
  adam:step()
  if step % 100 == 1 then print(("step %d: loss %.4f"):format(step, loss)) end
end

local pictures, labels = scenes.draw(32, opt.side)
local _, predicted = model:evaluate():forward(pictures):max(2)
local confusion = optim.ConfusionMatrix(scenes.classes)
confusion:batchAdd(predicted:view(-1), labels:reshape(-1))
print(confusion)
local colours = predicted:eq(torch.tensor({ 2, 3, 0 }):view(3, 1, 1)):float() -- discs red, squares green
scenes.save(opt.picture, pictures:narrow(1, 1, 8), colours:narrow(1, 1, 8))
