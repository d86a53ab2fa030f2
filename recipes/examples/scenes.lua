-- Data for the examples: noisy pictures of a disc and a square, with each pixel's class.
local image = require "image"
local torch = require "torch"

local scenes = { classes = { "background", "disc", "square" } }

---@param count integer
---@param side integer
---@return torch.Tensor pictures N x 3 x side x side, from 0 to 1
---@return torch.Tensor labels N x side x side
function scenes.draw(count, side)
  local function each(low, high, channels) return torch.Tensor(count, channels or 1, 1, 1):uniform(low, high) end
  local columns = torch.linspace(0, 1, side)
  local pictures = each(0, 0.3, 3):expand(count, 3, side, side)
  local labels = torch.ones(count, 1, side, side):long()
  for class = 2, 3 do
    local across, down = (columns - each(0.2, 0.8)):abs(), (columns:view(side, 1) - each(0.2, 0.8)):abs()
    local distance = class == 2 and (across ^ 2 + down ^ 2):sqrt() or torch.cmax(across, down)
    local inside = distance:lt(each(0.15, 0.28))
    pictures, labels = torch.where(inside, each(0.5, 1, 3), pictures), torch.where(inside, class, labels)
  end
  return (pictures + torch.randn(pictures:size()) * 0.03):clamp(0, 1), labels:select(2, 1)
end

---Saves a row for each batch of pictures.
---@param path string
---@param ... torch.Tensor
function scenes.save(path, ...)
  local rows = {}
  for i, batch in ipairs { ... } do rows[i] = torch.cat(batch:split(1), 4)[1] end
  image.save(path, torch.cat(rows, 2))
  print("saved " .. path)
end

return scenes
