-- GoogLeNet (Szegedy and others, 2015) as torchvision has it: with batch norm, and 3x3 kernels where the paper has 5x5.
local inception = require "models.inception"
local nn = require "nn"
local parts = require "models.parts"

local unit, POINT, SQUARE = inception.unit, { kernel = 1 }, { kernel = 3, pad = 1 }

-- The channels of a block's six convolutions, and the head or the pooling's kernel that follows it.
local BLOCKS = {
  { name = "3a", 64, 96, 128, 16, 32, 32 },
  { name = "3b", 128, 128, 192, 32, 96, 64, pool = 3 },
  { name = "4a", 192, 96, 208, 16, 48, 64, head = "aux1" },
  { name = "4b", 160, 112, 224, 24, 64, 64 },
  { name = "4c", 128, 128, 256, 24, 64, 64 },
  { name = "4d", 112, 144, 288, 32, 64, 64, head = "aux2" },
  { name = "4e", 256, 160, 320, 32, 128, 128, pool = 2 },
  { name = "5a", 256, 160, 320, 32, 128, 128 },
  { name = "5b", 384, 192, 384, 48, 128, 128 },
}

---@param kernel integer
local function pool(kernel) return nn.SpatialMaxPooling { kernel = kernel, stride = 2, ceil = true } end

---@param from integer
---@param block integer[]
---@param scale fun(channels: integer): integer
---@return nn.Module
---@return integer channels
local function mixed(from, block, scale)
  local c = {}
  for i, channels in ipairs(block) do
    c[i] = scale(channels)
  end
  local level_pool = nn.SpatialMaxPooling { kernel = 3, stride = 1, pad = 1 }
  local branches = nn.Concat(2)
    :add("branch1", unit(from, c[1], POINT))
    :add("branch2", nn.Sequential():add(unit(from, c[2], POINT)):add(unit(c[2], c[3], SQUARE)))
    :add("branch3", nn.Sequential():add(unit(from, c[4], POINT)):add(unit(c[4], c[5], SQUARE)))
    :add("branch4", nn.Sequential():add(level_pool):add(unit(from, c[6], POINT)))
  return branches, c[1] + c[3] + c[5] + c[6]
end

---@param from integer
---@param opts table
---@param scale fun(channels: integer): integer
local function side_head(from, opts, scale)
  return nn.Sequential()
    :add(nn.SpatialAdaptiveAveragePooling(4, 4))
    :add("conv", unit(from, scale(128), POINT))
    :add(nn.Flatten())
    :add("fc1", nn.Linear(scale(128) * 4 * 4, scale(1024)))
    :add(nn.ReLU())
    :add(nn.Dropout(opts.dropout_aux))
    :add("fc2", nn.Linear(scale(1024), opts.classes))
end

---@param given models.Options? also `aux_logits`, `dropout_aux` and `transform_input`
---@return inception.Network
return function(given)
  local defaults = { aux_logits = true, transform_input = false, dropout = 0.2, dropout_aux = 0.7 }
  local opts, scale = parts.options("GoogLeNet", given, defaults)
  local channels = scale(192)
  local model = inception.Network(opts.transform_input)
    :add("conv1", unit(3, scale(64), { kernel = 7, stride = 2, pad = 3 }))
    :add(pool(3))
    :add("conv2", unit(scale(64), scale(64), POINT))
    :add("conv3", unit(scale(64), channels, SQUARE))
    :add(pool(3))
  for _, block in ipairs(BLOCKS) do
    local branches
    branches, channels = mixed(channels, block, scale)
    model:add("inception" .. block.name, branches)
    if block.head and opts.aux_logits then model:addSideHead(block.head, side_head(channels, opts, scale)) end
    if block.pool then model:add(pool(block.pool)) end
  end
  model:add(nn.GlobalAveragePooling()):add(nn.Dropout(opts.dropout)):add("fc", nn.Linear(channels, opts.classes))
  return parts.initialise(model, { conv = parts.normal(0.01), linear = parts.normal(0.01), keep_bias = true })
end
