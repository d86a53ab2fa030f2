-- Tensors and maps of more than 2^31 elements, where a 32-bit index would wrap. It needs 13 GB of memory.
--   nnlua tests/long/huge.lua
local nn = require "nn"
local torch = require "torch"

local function check(what, got, wanted)
  if got ~= wanted then error(("%s: expected %s, got %s"):format(what, wanted, got), 0) end
  print("ok", what)
end

do
  local rows, columns = (1 << 15) + 1, 1 << 16
  local bytes <close> = torch.ByteTensor(rows, columns):fill(1)
  local flat, count = bytes:view(-1), bytes:nElement()
  flat[count - 1] = 7
  check("a sum", bytes:sum(), count + 6)
  check("the place of a maximum", select(2, flat:max(1))[1], count - 1)
  check("a gathered element", flat:index(1, torch.LongTensor { count - 1 })[1], 7)
  local copy <close> = torch.add(bytes, 2)
  check("an elementwise result", copy[rows][columns - 1], 9)
  check("a strided copy", copy:select(2, columns - 1):clone()[rows], 9)
end

-- The first layer's map has 32 x 256 x 256 elements for each image, so 2^31 of them end with image 1,024.
torch.manualSeed(1)
local model = nn.Sequential()
  :add(nn.SpatialConvolution(1, 32, { kernel = 3, pad = 1 })):add(nn.SpatialBatchNormalization(32)):add(nn.ReLU())
  :add(nn.SpatialConvolution(32, 4, { kernel = 3, stride = 2, pad = 1 })):add(nn.GlobalAveragePooling())
model:autocast "bf16"
model.gradInput = nil

---Copies of one image, and then of another. The batch's statistics are those of the pair, however many there are.
local pair, direction = torch.randn(2, 1, 256, 256), torch.randn(2, 4)
pair[2]:mul(3)
local function pass(copies)
  local which = torch.cat(torch.LongTensor(copies):fill(1), torch.LongTensor(copies):fill(2))
  local images = pair:index(1, which)
  local output = model:forward(images)
  model:zeroGradParameters()
  model:backward(images, direction:index(1, which))
  local gradients = model:gradients()
  return { output = output[-1], first = gradients["0.weight"] / copies, last = gradients["3.weight"] / copies }
end

local small, large = pass(1), pass(520)
for _, name in ipairs { "output", "first", "last" } do
  local off = (large[name] - small[name]):norm() / small[name]:norm()
  check(("%s, off by %.1e, is within 1e-3"):format(name, off), off < 1e-3, true)
end
