local image = require "image"
local json = require "sys.json"
local mixup = require "classify.mixup"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local transforms = require "classify.transforms"

local recorded = json.decode(scratch.read(program.home .. "/tests/oracle/classify_transforms.json"))
local folder = scratch.folder()

local function whole(number) return math.tointeger(number) end

local function picture(case)
  local x = torch.range(0, case.width - 1):long():view(1, 1, -1)
  local y = torch.range(0, case.height - 1):long():view(1, -1, 1)
  local offsets = torch.LongTensor { 0, 90, 180 }:view(3, 1, 1)
  local pixels = torch.cmul(x, x) + torch.cmul(y, y) * 7 + torch.cmul(x, y) * 3 + offsets
  image.save(folder .. "/picture.png", pixels:remainder(256):byte())
  return folder .. "/picture.png"
end

local function digest(x)
  local crc = 0
  for _, row in ipairs(x:view(-1, x:size(3)):totable()) do
    crc = sys.crc32(("<" .. ("f"):rep(#row)):pack(table.unpack(row)), crc)
  end
  return crc
end

local function settings(size)
  return { input_size = whole(size), crop_pct = 0.875, mean = { 0.485, 0.456, 0.406 }, std = { 0.229, 0.224, 0.225 } }
end

describe("classify.transforms", function()
  it("resizes and cuts out the centre to torchvision's bits", function()
    assert.equal(6, #recorded.evaluation)
    for _, case in ipairs(recorded.evaluation) do
      assert.equal(whole(case.crc), digest(transforms.evaluation(settings(case.size))(picture(case))), case.width)
    end
  end)

  it("crops and mirrors to torchvision's bits, given its random numbers", function()
    local uniform, random, draws = torch.uniform, torch.random, nil
    finally(function() torch.uniform, torch.random = uniform, random end)
    torch.uniform = function(low, high) return low + table.remove(draws, 1) * (high - low) end
    torch.random = function(low, high) return low + math.floor(table.remove(draws, 1) * (high - low + 1)) end
    assert.equal(16, #recorded.training)
    for _, case in ipairs(recorded.training) do
      draws = case.draws
      assert.equal(whole(case.crc), digest(transforms.training(settings(24))(picture(case))), case.width)
      assert.same({}, draws)
    end
  end)
end)

describe("mixup", function()
  it("draws from the Beta distribution", function()
    for _, alpha in ipairs { 0.001, 0.2, 1, 4 } do
      local random, variance, count = torch.Generator(1), 0, 4000
      for _ = 1, count do variance = variance + (mixup.share(alpha, random) - 0.5) ^ 2 / count end
      assert.near(1, variance * (8 * alpha + 4), 0.05)
    end
  end)

  it("blends images and labels alike, and leaves its input alone", function()
    local images = torch.Tensor { 4, 8, 16 }:view(3, 1, 1, 1)
    local mixed, target = mixup.apply(images, torch.LongTensor { 1, 3, 2 }, 3, 0.75)
    assert.same({ 7, 8, 13 }, mixed:view(-1):totable())
    assert.same({ { 0.75, 0.25, 0 }, { 0, 0, 1 }, { 0.25, 0.75, 0 } }, target:totable())
    assert.same({ 4, 8, 16 }, images:view(-1):totable())
  end)
end)
