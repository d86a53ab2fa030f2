-- A convolutional autoencoder squeezes each picture through a small map and draws it again.
local nn = require "nn"
local optim = require "optim"
local scenes = require "scenes"
local torch = require "torch"

local cmd = torch.CmdLine()
cmd:option("-steps", 600, "training steps")
cmd:option("-side", 32, "of the pictures; a multiple of 4")
cmd:option("-code", 6, "channels of the map, which has a sixteenth of the pixels")
cmd:option("-picture", "autoencoder.png", "where to save some pictures above their reconstructions")
local opt = cmd:parse(arg)

local HALVE_OR_DOUBLE = { kernel = 4, stride = 2, pad = 1 }
local encoder = nn.Sequential()
  :add(nn.SpatialConvolution(3, 16, HALVE_OR_DOUBLE)):add(nn.SpatialBatchNormalization(16)):add(nn.ReLU())
  :add(nn.SpatialConvolution(16, 32, HALVE_OR_DOUBLE)):add(nn.SpatialBatchNormalization(32)):add(nn.ReLU())
  :add(nn.SpatialConvolution(32, opt.code, { kernel = 1 }))
local decoder = nn.Sequential()
  :add(nn.SpatialConvolution(opt.code, 32, { kernel = 3, pad = 1 })):add(nn.ReLU())
  :add(nn.SpatialFullConvolution(32, 16, HALVE_OR_DOUBLE)):add(nn.SpatialBatchNormalization(16)):add(nn.ReLU())
  :add(nn.SpatialFullConvolution(16, 3, HALVE_OR_DOUBLE)):add(nn.Sigmoid())
local model = nn.Sequential():add("encoder", encoder):add("decoder", decoder)
local criterion, adam = nn.MSECriterion(), optim.Adam(model, { lr = 3e-3 })

for step = 1, opt.steps do
  local pictures = scenes.draw(16, opt.side)
  local output = model:forward(pictures)
  local loss = criterion:forward(output, pictures)
  model:zeroGradParameters()
  model:backward(pictures, criterion:backward(output, pictures))
  adam:step()
  if step % 100 == 1 then print(("step %d: loss %.4f"):format(step, loss)) end
end

local pictures = scenes.draw(8, opt.side)
local output = model:evaluate():forward(pictures)
local loss = criterion:forward(output, pictures)
print(("error on new pictures: %.4f, of a variance of %.4f"):format(loss, pictures:var()))
scenes.save(opt.picture, pictures, output)
