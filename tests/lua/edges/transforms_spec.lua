local image = require "image"
local labels = require "edges.labels"
local scratch = require "tests.support.scratch"
local settings = require "edges.settings"
local torch = require "torch"
local transforms = require "edges.transforms"
local truth = require "edges.truth"

local function config(changes)
  local cfg = {}
  for _, key in ipairs(settings.keys) do cfg[key[1]] = key[2] end
  cfg.input_size, cfg.scales, cfg.angles, cfg.flip = "native", { 1 }, 1, false
  for name, value in pairs(changes or {}) do cfg[name] = value end
  return cfg
end

local function shape(x) return ("%dx%d"):format(x:size(2), x:size(3)) end

describe("edge labels and transforms", function()
  torch.manualSeed(1)
  local grey = torch.rand(41, 61):gt(0.8):mul(255)
  local pixels = torch.stack({ grey, grey:clone():fill(7), grey:clone():fill(9) }, 1)

  it("takes the annotators' consensus, and ignores weak edges", function()
    local path, boundaries = scratch.folder() .. "/a.mat", torch.ByteTensor(5, 1, 4)
    for k, count in ipairs { 1, 2, 5 } do boundaries[{ { 1, count }, 1, k + 1 }] = 1 end
    truth.save(path, boundaries)
    assert.same({ { 0, 51, 102, 255 } }, labels.grey(path):totable())
    assert.same({ 0, 2, 2, 1, 1 }, labels.classify(torch.Tensor { 0, 0.01, 63.9, 64, 255 }, 64):totable())
  end)

  it("thins a thick PNG to score against", function()
    local path, thick = scratch.folder() .. "/a.png", torch.ByteTensor(9, 20)
    thick[{ { 4, 6 } }] = 255
    image.save(path, thick)
    assert.same({ 0, 0, 0, 0, 1, 0, 0, 0, 0 }, labels.boundaries(path):select(2, 10):totable())
  end)

  it("gives raw BGR in a square by default, and classifies the label after resizing it", function()
    local lines = torch.ByteTensor(64, 64)
    lines[{ {}, 2 }], lines[{ {}, 5 }], lines[{ {}, 10 }] = 128, 255, 127 -- a quarter samples columns 2.5, 6.5, ...
    local x, classes = transforms.variant(config { input_size = "64" }, image.scale(pixels, 64, 64), lines)
    assert.same({ "64x64", "16x16", 9, 7 }, { shape(x), shape(classes), x[1]:mean(), x[2]:mean() })
    assert.same({ 1, 0, 2, 0 }, classes[{ 1, 8, { 1, 4 } }]:totable())
    local normal = transforms.input(config { normalize = "imagenet" }, pixels, 1)
    assert.near((9 / 255 - 0.406) / 0.225, normal[3][1][1], 1e-6)
  end)

  it("moves an image and its label together, and turns by quarters exactly", function()
    local seen, count = {}, 0
    for _ = 1, 60 do
      local x, classes = transforms.variant(config { angles = 4, flip = true }, pixels, grey)
      assert.is_true(x[3]:equal(classes[1]:float() * 255))
      assert.equal(grey:ne(0):sum(), classes:sum())
      local key = shape(x) .. table.concat(classes[1][1]:totable())
      count, seen[key] = count + (seen[key] and 0 or 1), true
    end
    assert.equal(8, count)
  end)

  it("crops a turned image to the largest upright rectangle inside it", function()
    local white, shapes = torch.ByteTensor(81, 121):fill(255), {}
    for _ = 1, 40 do
      local _, classes = transforms.variant(config { angles = 16 }, white:expand(3, 81, 121), white)
      assert.is_true(classes:ne(labels.EDGE):sum() <= 4) -- a corner may fall just outside
      shapes[shape(classes)] = true
    end
    assert.same({ "105x43", "121x81", "43x105", "57x57", "81x121" }, require("nn.nested").keys(shapes))
  end)

  it("ignores the part of a crop that lies outside the image", function()
    local x, classes = transforms.variant(config { crop = 49 }, pixels, grey)
    assert.same({ "49x49", 8 * 49 }, { shape(x), classes:eq(labels.IGNORED):sum() })
  end)

  it("keeps sizes on the strides' grid", function()
    local photograph = torch.ByteTensor(3, 321, 481)
    assert.equal("161x241", shape(transforms.input(config(), photograph, 0.5)))
    assert.equal("481x721", shape(transforms.input(config { zoom = 1.5 }, photograph, 1)))
    assert.equal("96x96", shape(transforms.input(config { input_size = "64" }, photograph, 1.5)))
    assert.equal("33x65", shape(transforms.input(config { snap = true }, pixels, 1)))
    assert.equal("33x33", shape(transforms.variant(config { snap = true }, pixels, grey)))
  end)
end)
