-- Shows that memory stays flat while the input's shape keeps changing:
--   nnlua bench/edges_memory.lua [BACKBONE [STEPS [HEIGHT WIDTH]]]
-- Each step is one image at native size, portrait or landscape, at one of the recipe's scales and angles.
local settings = require "edges.settings"
local sys = require "sys"
local torch = require "torch"
local transforms = require "edges.transforms"

local REPORTS, MB = 10, 1000000

local backbone, steps = arg[1] or "resnet18", tonumber(arg[2] or "500", 10)
local sides = { tonumber(arg[3] or "321", 10), tonumber(arg[4] or "481", 10) }
local step = require "bench.workloads.edges"(backbone, 1, 64)
local cfg, shapes, count = {}, {}, 0
for _, key in ipairs(settings.keys) do cfg[key[1]] = key[2] end
cfg.input_size, cfg.normalize = "native", "imagenet"

print("step  shapes so far  mapped MB  peak resident MB")
for number = 1, steps do
  local height = torch.random(1, 2)
  local pixels = torch.ByteTensor(3, sides[height], sides[3 - height]):random(0, 255)
  local grey = torch.rand(sides[height], sides[3 - height]):gt(0.97):mul(255)
  local images, classes = transforms.variant(cfg, pixels, grey)
  step(images:unsqueeze(1), classes:unsqueeze(1))

  local shape = table.concat(images:size(), "x")
  count, shapes[shape] = count + (shapes[shape] and 0 or 1), true
  if number % math.max(1, steps // REPORTS) == 0 then
    print(("%4d  %13d  %9d  %16d"):format(number, count, torch.memory().mapped // MB, sys.peakMemory() // MB))
  end
end
