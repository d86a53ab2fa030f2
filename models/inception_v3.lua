-- Inception v3 (Szegedy, Vanhoucke, Ioffe, Shlens and Wojna, 2016), with torchvision's key names.
local inception = require "models.inception"
local nn = require "nn"
local parts = require "models.parts"
local torch = require "torch"

local POINT, HALVING = { kernel = 1 }, { kernel = 3, stride = 2 }
local SQUARE3, SQUARE5 = { kernel = 3, pad = 1 }, { kernel = 5, pad = 2 }
local ROW3, COLUMN3 = { kernel = { 1, 3 }, pad = { 0, 1 } }, { kernel = { 3, 1 }, pad = { 1, 0 } }
local ROW7, COLUMN7 = { kernel = { 1, 7 }, pad = { 0, 3 } }, { kernel = { 7, 1 }, pad = { 3, 0 } }

-- A branch is a chain of units, each {channels, window}. A unit with two windows is two units side by side.
local function kind_a(pooled)
  return {
    { name = "1x1", { 64, POINT } },
    { name = "5x5", { 48, POINT }, { 64, SQUARE5 } },
    { name = "3x3dbl", { 64, POINT }, { 96, SQUARE3 }, { 96, SQUARE3 } },
    { name = "_pool", averaged = true, { pooled, POINT } },
  }
end

local KIND_B = {
  { name = "3x3", { 384, HALVING } },
  { name = "3x3dbl", { 64, POINT }, { 96, SQUARE3 }, { 96, HALVING } },
  halves = true,
}

local function kind_c(inner)
  return {
    { name = "1x1", { 192, POINT } },
    { name = "7x7", { inner, POINT }, { inner, ROW7 }, { 192, COLUMN7 } },
    { name = "7x7dbl", { inner, POINT }, { inner, COLUMN7 }, { inner, ROW7 }, { inner, COLUMN7 }, { 192, ROW7 } },
    { name = "_pool", averaged = true, { 192, POINT } },
  }
end

local KIND_D = {
  { name = "3x3", { 192, POINT }, { 320, HALVING } },
  { name = "7x7x3", { 192, POINT }, { 192, ROW7 }, { 192, COLUMN7 }, { 192, HALVING } },
  halves = true,
}

local KIND_E = {
  { name = "1x1", { 320, POINT } },
  { name = "3x3", { 384, POINT }, { 384, ROW3, COLUMN3 } },
  { name = "3x3dbl", { 448, POINT }, { 384, SQUARE3 }, { 384, ROW3, COLUMN3 } },
  { name = "_pool", averaged = true, { 192, POINT } },
}

local BLOCKS = {
  { "5b", kind_a(32) }, { "5c", kind_a(64) }, { "5d", kind_a(64) }, { "6a", KIND_B },
  { "6b", kind_c(128) }, { "6c", kind_c(160) }, { "6d", kind_c(160) }, { "6e", kind_c(192), head = "AuxLogits" },
  { "7a", KIND_D }, { "7b", KIND_E }, { "7c", KIND_E },
}

---Branches side by side. A block that halves the map has a max pooling as its last.
---@class inception.Mixed: nn.Module
local Mixed = torch.class("inception.Mixed", "nn.Module", {})

---@param from integer
---@param kind table
---@param scale fun(channels: integer): integer
function Mixed:__init(from, kind, scale)
  self.pool = kind.halves and nn.SpatialMaxPooling(HALVING) or nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1)
  self.halves, self.width, self.routes = kind.halves, kind.halves and from or 0, {}
  for b, branch in ipairs(kind) do
    local channels, route = from, { averaged = branch.averaged }
    for i, step in ipairs(branch) do
      local name, to = "branch" .. branch.name .. (#branch > 1 and "_" .. i or ""), scale(step[1])
      route[i] = step[3] and { name .. "a", name .. "b" } or { name }
      for side, field in ipairs(route[i]) do
        self[field] = inception.unit(channels, to, step[side + 1])
      end
      channels = to * #route[i]
    end
    self.routes[b], self.width = route, self.width + channels
  end
end

---@param input torch.Tensor
function Mixed:updateOutput(input)
  local outputs = {}
  for _, route in ipairs(self.routes) do
    local x = route.averaged and self.pool(input) or input
    for i = 1, #route - 1 do
      x = self[route[i][1]](x)
    end
    for _, field in ipairs(route[#route]) do
      outputs[#outputs + 1] = self[field](x)
    end
  end
  if self.halves then outputs[#outputs + 1] = self.pool(input) end
  return torch.cat(outputs, 2)
end

---@param from integer
---@param classes integer
---@param scale fun(channels: integer): integer
local function side_head(from, classes, scale)
  return nn.Sequential()
    :add(nn.SpatialAveragePooling { kernel = 5, stride = 3 })
    :add("conv0", inception.unit(from, scale(128), POINT))
    :add("conv1", inception.unit(scale(128), scale(768), { kernel = 5 }))
    :add(nn.GlobalAveragePooling())
    :add("fc", nn.Linear(scale(768), classes))
end

---@param given models.Options? also `aux_logits` and `transform_input`
---@return inception.Network
return function(given)
  local defaults = { aux_logits = true, transform_input = false, dropout = 0.5 }
  local opts, scale = parts.options("Inception v3", given, defaults)
  local channels = scale(192)
  local model = inception.Network(opts.transform_input)
    :add("Conv2d_1a_3x3", inception.unit(3, scale(32), HALVING))
    :add("Conv2d_2a_3x3", inception.unit(scale(32), scale(32), { kernel = 3 }))
    :add("Conv2d_2b_3x3", inception.unit(scale(32), scale(64), SQUARE3))
    :add(nn.SpatialMaxPooling(HALVING))
    :add("Conv2d_3b_1x1", inception.unit(scale(64), scale(80), POINT))
    :add("Conv2d_4a_3x3", inception.unit(scale(80), channels, { kernel = 3 }))
    :add(nn.SpatialMaxPooling(HALVING))
  for _, block in ipairs(BLOCKS) do
    local mixed = Mixed(channels, block[2], scale)
    model:add("Mixed_" .. block[1], mixed)
    channels = mixed.width
    if block.head and opts.aux_logits then model:addSideHead(block.head, side_head(channels, opts.classes, scale)) end
  end
  model:add(nn.GlobalAveragePooling()):add(nn.Dropout(opts.dropout)):add("fc", nn.Linear(channels, opts.classes))
  parts.initialise(model, { conv = parts.normal(0.1), linear = parts.normal(0.1), keep_bias = true })
  if opts.aux_logits then model.AuxLogits.fc.weight:normal(0, 0.001) end
  return model
end
