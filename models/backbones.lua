-- The backbones of the re-identification model, by name.
local ibn = require "models.ibn"
local parts = require "models.parts"
local resnet = require "models.resnet"
local senet = require "models.senet"
local torch = require "torch"

-- `stem` gives the widths of an SE stem; without it, the stem is ResNet's.
local DESIGNS = {
  { name = "resnet18", block = resnet.basic, counts = resnet.counts[18] },
  { name = "resnet34", block = resnet.basic, counts = resnet.counts[34] },
  { name = "resnet50", block = resnet.bottleneck, counts = resnet.counts[50] },
  { name = "resnet101", block = resnet.bottleneck, counts = resnet.counts[101] },
  { name = "resnet152", block = resnet.bottleneck, counts = resnet.counts[152] },
  { name = "se_resnet50", block = senet.resnetBlock, counts = resnet.counts[50], stem = { 64 } },
  { name = "se_resnet101", block = senet.resnetBlock, counts = resnet.counts[101], stem = { 64 } },
  { name = "se_resnet152", block = senet.resnetBlock, counts = resnet.counts[152], stem = { 64 } },
  { name = "se_resnext50", block = senet.resnextBlock, counts = resnet.counts[50], stem = { 64 } },
  { name = "se_resnext101", block = senet.resnextBlock, counts = resnet.counts[101], stem = { 64 } },
  { name = "senet154", block = senet.senet154Block, counts = resnet.counts[152], stem = { 64, 64, 128 } },
  { name = "resnet50_ibn_a", block = ibn.block, counts = resnet.counts[50], stem_relu = true, fill = parts.heOut },
  { name = "tiny", block = resnet.basic, counts = { 1, 1 }, planes = 12 },
}

local backbones = { names = {} }
local by_name = {}
for i, design in ipairs(DESIGNS) do
  backbones.names[i], by_name[design.name] = design.name, design
end

---@param name string
---@param opts {last_stride: integer, stem_relu: boolean, width: number?} plain ResNets have a stem ReLU only if asked
---@return nn.Sequential # with the channels of its output as `width`
function backbones.build(name, opts)
  local design = by_name[name]
  if not design then
    torch.fail("no backbone is named '%s'; there are %s", name, table.concat(backbones.names, ", "))
  end
  local scale, widths = parts.scaler(opts.width or 1), {}
  for i, channels in ipairs(design.stem or {}) do
    widths[i] = scale(channels)
  end
  local planes = scale(design.planes or 64)
  local stem = design.stem and senet.stem(widths) or resnet.stem(planes, design.stem_relu or opts.stem_relu)
  local body = resnet.addStages(stem, {
    block = design.block,
    counts = design.counts,
    from = widths[#widths] or planes,
    planes = planes,
    last_stride = opts.last_stride,
  })
  return parts.initialise(body, { conv = design.fill })
end

return backbones
