local image = require "image"
local pixels = require "tests.support.pixels"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local transforms = require "reid.transforms"

local MEAN, STD = { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }
local HEIGHT, WIDTH = 16, 8

local sample = { path = scratch.folder() .. "/person.png", label = 7 }
image.save(sample.path, pixels.pattern(3, 23, 19))
local resized = image.scale(pixels.pattern(3, 23, 19), WIDTH, HEIGHT)
local plain = image.normalize(resized, MEAN, STD)

local function training(flip, padding, erase)
  torch.manualSeed(1)
  return transforms.training {
    size = { HEIGHT, WIDTH }, mean = MEAN, std = STD, flip = flip, padding = padding, erase = erase,
  }
end

describe("the evaluation transform", function()
  local transform = transforms.evaluation { size = { HEIGHT, WIDTH }, mean = MEAN, std = STD }

  it("has torchvision's bits", function() assert.equal(pixels.answers.evaluation, pixels.digest(transform(sample))) end)

  it("passes on a label only if there is one", function()
    assert.equal(7, select(2, transform(sample)))
    assert.equal(1, select("#", transform { path = sample.path }))
  end)
end)

describe("the training transform", function()
  it("is the evaluation one without augmentation", function()
    local x, label = training(0, 0, 0)(sample)
    assert.is_true(x:equal(plain))
    assert.equal(7, label)
  end)

  it("mirrors with the given chance", function()
    local transform, mirrored = training(0.25, 0, 0), 0
    for _ = 1, 400 do
      if transform(sample):equal(image.hflip(plain)) then mirrored = mirrored + 1 end
    end
    assert.near(100, mirrored, 30)
  end)

  it("takes every shift within the padding and no other, filling with black", function()
    local expected, seen, transform = {}, {}, training(0, 1, 0)
    for top = 0, 2 do
      for left = 0, 2 do
        local black = torch.ByteTensor(3, HEIGHT + 2, WIDTH + 2):fill(0)
        black:narrow(2, top + 1, HEIGHT):narrow(3, left + 1, WIDTH):copy(resized)
        expected[pixels.digest(image.normalize(black:narrow(2, 2, HEIGHT):narrow(3, 2, WIDTH), MEAN, STD))] = true
      end
    end
    for _ = 1, 100 do seen[pixels.digest(transform(sample))] = true end
    assert.same(expected, seen)
  end)

  it("erases one rectangle with the raw mean, anywhere, with the given chance", function()
    local transform, erased, area, reached = training(0, 0, 0.5), 0, 0, torch.zeros(HEIGHT, WIDTH)
    local raw_mean = torch.Tensor(MEAN):view(3, 1, 1):expand(3, HEIGHT, WIDTH)
    for _ = 1, 600 do
      local x = transform(sample)
      local changed = x[1]:ne(plain[1]):float()
      local count, h, w = changed:sum(), changed:sum(1):max(), changed:sum(2):max()
      assert.is_true(count == h * w and h < HEIGHT and w < WIDTH)
      assert.is_true(x:equal(torch.where(changed:byte():expand(3, HEIGHT, WIDTH), raw_mean, plain)))
      if count > 0 then erased, area = erased + 1, area + count / (HEIGHT * WIDTH) end
      reached:add(changed)
    end
    assert.near(300, erased, 45)
    assert.near(0.2, area / erased, 0.025)
    assert.is_true(reached:min() > 0)
  end)
end)

it("names a setting that no image could be given", function()
  local cases = {
    ["not [16]"] = { size = { 16 } },
    ["not [0, 8]"] = { size = { 0, 8 } },
    ["as -1 is"] = { padding = -1 },
    ["padding 99999 is over"] = { padding = 99999 },
    ["mean needs three numbers"] = { mean = { 0.5 } },
    ["not [1, 0, 1]"] = { std = { 1, 0, 1 } },
  }
  local usual = { __index = { size = { HEIGHT, WIDTH }, mean = MEAN, std = STD, flip = 0, padding = 0, erase = 0 } }
  for message, settings in pairs(cases) do
    assert.matches(message, tostring(select(2, pcall(transforms.training, setmetatable(settings, usual)))), 1, true)
  end
end)
