local core = require "vision.core"
local decode = require "pose.decode"
local drawing = require "pose.drawing"
local framing = require "pose.framing"
local image = require "image"
local map_settings = require "pose.map_settings"
local numbers = require "tests.support.numbers"
local refusal = require "tests.support.refusal"
local skeletons = require "pose.skeleton"
local targets = require "pose.targets"
local torch = require "torch"
local transforms = require "pose.transforms"

local recorded = torch.load "tests/oracle/pose_maps.safetensors"
local coco, defaults = skeletons.coco(), map_settings.defaults
local stick = skeletons.fromCategory { keypoints = { "left_tip", "right_tip" }, skeleton = { { 1, 2 } } }

describe("pose targets", function()
  it("follow their formulas", function()
    local affinities, heatmaps = targets.maps(defaults, coco, recorded.target_joints, 56, 40)
    numbers.assertClose(recorded.affinities, affinities, 1e-6)
    numbers.assertClose(recorded.heatmaps, heatmaps, 1e-6)
    assert.same(recorded.weight:totable(), targets.weight(recorded.target_mask, 56, 40):totable())
  end)

  it("refuse joints that do not fit the skeleton or are nowhere", function()
    assert.error_matches(function() targets.maps(defaults, stick, recorded.joints, 8, 8) end, "x 2 joints x 3")
    local lost = torch.FloatTensor { { { 0 / 0, 0, 1 }, { 1, 1, 1 } } }
    assert.error_matches(function() targets.maps(defaults, stick, lost, 8, 8) end, "not finite")
  end)
end)

describe("pose augmentation", function()
  it("gives in one warp what resizing, turning, cropping and mirroring give in turn", function()
    for name, variant in pairs {
      large = { scale = 1.4, angle = 0.4, person = 2, shift = { 7.3, -9.1 }, flip = false },
      small = { scale = 0.7, angle = -0.3, person = 2, shift = { -4.2, 3.4 }, flip = true },
    } do
      local pixels, joints, mask = transforms.applyVariant(variant, 40, coco, recorded.picture, recorded.joints,
        recorded.mask)
      numbers.assertClose(recorded[name .. "_joints"], joints, 1e-12)
      numbers.assertClose(recorded[name .. "_picture"], pixels, 0.012)
      local expected = recorded[name .. "_mask"]
      assert.is_true(image.dilate(expected, 3):ge(mask):all() and image.dilate(mask, 3):ge(expected):all())
    end
  end)

  it("reads only the part of a picture that it keeps, and all of that", function()
    local noise, asked = recorded.noise, nil
    local function crop(...)
      asked = image.crop(noise, ...)
      return asked
    end
    local variant = { scale = 1, angle = 0.5, shift = { 0, 0 } }
    local part = transforms.applyVariant(variant, 8, stick, { width = 37, height = 13, crop = crop })
    local whole = transforms.applyVariant(variant, 48, stick, noise)
    assert.is_true(asked:size(3) < 18)
    assert.is_true((part:float() - image.crop(whole, "c", 8, 8):float()):abs():max() <= 1)
  end)

  it("draws from the stated ranges", function()
    local joints = torch.FloatTensor { -- diagonals of 80 and 400, and one with no joint
      { { 0, 0, 1 }, { 47, 63, 1 } }, { { 0, 0, 0 }, { 0, 0, 0 } }, { { 0, 0, 1 }, { 239, 319, 1 } },
    }
    local rows, hues = {}, {}
    torch.manualSeed(1)
    for i = 1, 400 do
      local v = transforms.drawVariant(defaults, joints)
      rows[i] = { v.scale, math.deg(v.angle), v.shift[2], v.flip and 1 or 0, v.person }
      hues[#hues + 1] = v.colour and v.colour[1]
    end
    local scale, angle, shift, flip, person = table.unpack(torch.DoubleTensor(rows):t():chunk(5))
    assert.near(64 / 80, scale:min(), 0.01)
    assert.near(512 / 400, scale:max(), 0.01)
    assert.near(40 / 3, angle:std(), 1.5)
    assert.near(-39, shift:min(), 1)
    assert.near(39, shift:max(), 1)
    assert.near(0.5, flip:mean(), 0.08)
    assert.near(200, #hues, 30)
    assert.same({ -10, 10 }, { math.min(table.unpack(hues)), math.max(table.unpack(hues)) })
    assert.same({ 1, 3, false }, { person:min(), person:max(), person:eq(2):any() })
  end)

  it("takes any size and skeleton, and nobody", function()
    local input, affinities, heatmaps, weight = transforms.sample({ insize = 20 }, stick, recorded.picture)
    assert.same({ { 3, 20, 20 }, { 2, 3, 3 }, { 3, 3, 3 } }, { input:size(), affinities:size(), heatmaps:size() })
    assert.same({ 9, 9, 1 }, { heatmaps:sum(), weight:sum(), heatmaps[3]:min() })
  end)

  it("can be off, when training and inference see the same input", function()
    local cfg, red = { insize = 48, inference_img_size = 48, augment = false }, torch.ByteTensor(3, 48, 96)
    red[1]:fill(255)
    local mask, joints = torch.ByteTensor(48, 96), torch.FloatTensor { { { 23, 7, 1 }, { 0, 0, 0 } } }
    mask:narrow(2, 81, 16):fill(1)
    local input, affinities, heatmaps, weight = transforms.sample(cfg, stick, red, joints, mask)
    assert.same({ -0.5, -0.5, 0.5 }, input:select(2, 24):select(2, 48):totable())
    assert.near(0, input:narrow(2, 25, 24):mean(), 0.002)
    assert.equal(1, heatmaps[1][1][2])
    assert.same({ { 1, 1, 1, 1, 0, 0 }, { 1, 1, 1, 1, 1, 1 } }, weight[1]:narrow(1, 4, 2):totable())
    local seen
    decode.people(cfg, stick, red, function(batch)
      seen = batch[1]
      return affinities:unsqueeze(1), heatmaps:unsqueeze(1)
    end)
    assert.is_true(seen:equal(input))
  end)

  it("names a bad setting", function()
    assert.matches("insize must be a whole number from 8 to 8192, not 4", refusal(map_settings.from, { insize = 4 }))
    assert.matches("n_integ_points_thresh must be from 0 to 4", refusal(map_settings.from, { n_integ_points = 5 }))
    assert.matches("inference_scales", refusal(map_settings.from, { inference_scales = { 1, 0 } }))
  end)
end)

describe("pose decoding", function()
  local function maps_of(bytes)
    local maps = bytes:float():add(-100):div(155)
    return maps:narrow(1, 1, 38), maps:narrow(1, 39, 19)
  end

  it("groups as the method does at full size, at one scale and at two", function()
    local affinities, heatmaps = maps_of(recorded.whole)
    local tangle = skeletons.coco()
    for i = 0, 18 do tangle.limbs[i + 1].from, tangle.limbs[i + 1].to = i % 5 + 1, (i + 1 + i // 5) % 5 + 1 end
    for name, found in pairs {
      people = core.findPeople(coco, defaults, 64, 112, affinities, heatmaps),
      tangled = core.findPeople(tangle, defaults, 64, 112, affinities, heatmaps),
      people_of_both = core.findPeople(coco, defaults, 64, 112, affinities, heatmaps, maps_of(recorded.half)),
    } do
      assert.same(recorded[name]:narrow(2, 2, 54):totable(), found:narrow(2, 2, 54):totable())
      numbers.assertClose(recorded[name]:select(2, 1), found:select(2, 1), 1e-6)
    end
  end)

  it("recovers people from their targets, in the picture's pixels", function()
    local joints = torch.FloatTensor { { { 21, 30, 1 }, { 150, 41, 1 } }, { { 170, 101, 1 }, { 60, 90, 1 } } }
    for _, cfg in ipairs { {}, { augment = false }, { multi_scale = true } } do
      cfg.inference_img_size = 180
      local people = decode.ideal(cfg, stick, 200, 130, joints)
      table.sort(people, function(a, b) return a.joints[1][1] < b.joints[1][1] end)
      assert.equal(2, #people)
      local found = torch.FloatTensor { people[1].joints, people[2].joints }
      assert.is_true((found - joints):abs():max() <= 3)
    end
    assert.same({}, decode.ideal({ inference_img_size = 16 }, coco, 30, 20))
  end)

  it("runs the network at each scale, in whole cells", function()
    assert.same({ width = 496, height = 368, pictureWidth = 496, pictureHeight = 368 },
      framing.inference(defaults, 640, 480))
    assert.same({ width = 16 * 368, height = 8, pictureWidth = 16 * 368, pictureHeight = 8 },
      framing.inference(defaults, 3000, 2))
    local sizes = {}
    local people = decode.people({ inference_img_size = 32, multi_scale = true }, stick, recorded.picture, function(x)
      sizes[#sizes + 1] = x:size(4) .. "x" .. x:size(3)
      return torch.zeros(1, 2, 1, 1), torch.zeros(1, 3, 1, 1):fill(0 / 0)
    end)
    assert.same({ { "24x16", "48x32", "72x48", "96x64" }, {} }, { sizes, people })
  end)

  it("refuses another skeleton's maps", function()
    assert.error_matches(function() core.findPeople(stick, defaults, 64, 112, maps_of(recorded.half)) end,
      "needs 2xHxW affinities and 3xHxW heatmaps, not 38x7x5")
  end)

  it("draws limbs and joints on a copy", function()
    local black, people = torch.ByteTensor(3, 9, 24), { { joints = { { 4, 4, 2 }, { 19, 4, 2 } } } }
    local lit = drawing.people(black, stick, people):sum(1):gt(0):view(9, 24)
    assert.same({ 3, 7, 0 }, { lit:select(2, 12):sum(), lit:select(2, 20):sum(), black:max() })
  end)
end)
