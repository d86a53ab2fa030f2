-- Mixup (Zhang et al., 2018): each image and its label are blended with those at the other end of the batch.
local torch = require "torch"

local mixup = {}

---The logarithm of a Gamma(shape) variate, by Marsaglia and Tsang's method. For a small shape the variate underflows.
---@param shape number
---@param random torch.Generator
---@return number
local function log_gamma_variate(shape, random)
  local function log_uniform() return math.log(math.max(random:uniform(0, 1), 1e-300)) end
  if shape < 1 then return log_gamma_variate(shape + 1, random) + log_uniform() / shape end
  local d = shape - 1 / 3
  while true do
    local x = random:normal(0, 1)
    local v = (1 + x / math.sqrt(9 * d)) ^ 3
    if v > 0 and log_uniform() < x * x / 2 + d * (1 - v + math.log(v)) then return math.log(d * v) end
  end
end

---The larger of a Beta(alpha, alpha) variate and its complement. The pairs are mutual, so that only decides which of
---two blends is whose; and a sample's own label stays the one to guess.
---@param alpha number
---@param random torch.Generator
---@return number
function mixup.share(alpha, random)
  local a, b = log_gamma_variate(alpha, random), log_gamma_variate(alpha, random)
  return 1 / (1 + math.exp(-math.abs(a - b)))
end

---@param x torch.Tensor
---@param share number
---@return torch.Tensor
local function blend(x, share)
  return x:index(1, torch.range(x:size(1), 1, -1):long()):mul(1 - share):add(share, x)
end

---@param images torch.Tensor
---@param labels torch.Tensor
---@param classes integer
---@param share number that each sample keeps
---@return torch.Tensor images
---@return torch.Tensor probabilities
function mixup.apply(images, labels, classes, share)
  local certain = torch.zeros(labels:size(1), classes):scatter(2, labels:view(-1, 1), 1)
  return blend(images, share), blend(certain, share)
end

return mixup
