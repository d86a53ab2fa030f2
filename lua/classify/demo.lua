-- A small generated dataset in ImageNet's layout. A class is a pattern, woven in any two colours and at any scale.
local image = require "image"
local sys = require "sys"
local torch = require "torch"

local demo = {}

local NOISE = 0.06

---Each takes the phases across and down, and is above 0 where the pattern has its first colour.
---@type [string, fun(x: torch.Tensor, y: torch.Tensor): torch.Tensor][]
local PATTERNS = {
  { "bands", function(_, y) return torch.sin(y) end },
  { "checks", function(x, y) return torch.sin(x):cmul(torch.sin(y)) end },
  { "diagonals", function(x, y) return torch.sin(x + y) end },
  { "dots", function(x, y) return torch.sin(x):add(torch.sin(y)):add(-1.1) end },
  { "plain", function(x) return torch.fullLike(x, 1) end },
  { "rings", function(x, y) return (x ^ 2 + y ^ 2):sqrt():sin() end },
  { "stripes", function(x) return torch.sin(x) end },
}

---@param weave fun(x: torch.Tensor, y: torch.Tensor): torch.Tensor
---@param random torch.Generator
---@return torch.Tensor
local function draw(weave, random)
  local height, width, frequency = random:random(40, 56), random:random(40, 56), random:uniform(0.5, 0.9)
  local function phases(count) return torch.range(1, count):add(-count * random:uniform(0.3, 0.7)):mul(frequency) end
  local x, y = phases(width):view(1, -1):expand(height, width), phases(height):view(-1, 1):expand(height, width)
  local light, dark = torch.Tensor(3, 1, 1):uniform(random, 0.55, 1), torch.Tensor(3, 1, 1):uniform(random, 0, 0.45)
  if random:uniform(0, 1) < 0.5 then light, dark = dark, light end
  return torch.where(weave(x, y):gt(0), light, dark):add(torch.Tensor(3, height, width):normal(random, 0, NOISE))
end

---Writes `train` and `val` images of each class. The same options give the same files.
---@param dir string
---@param counts {train: integer, val: integer}?
function demo.write(dir, counts)
  counts = counts or { train = 128, val = 32 }
  for stream, split in ipairs { "train", "val" } do
    for label, pattern in ipairs(PATTERNS) do
      local folder = ("%s/%s/%s"):format(dir, split, pattern[1])
      sys.makeFolder(folder)
      for number = 1, counts[split] do
        local path = ("%s/%s_%s_%03d.jpg"):format(folder, split, pattern[1], number)
        image.save(path, draw(pattern[2], torch.Generator(stream, label, number)), { quality = 90 })
      end
    end
  end
end

return demo
