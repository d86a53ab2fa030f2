local image = require "image"
local torch = require "torch"

local recorded = torch.load "tests/oracle/pose_maps.safetensors"
local noise = recorded.noise

local function assert_within_one(expected, actual)
  assert.same(expected:size(), actual:size())
  assert.is_true((expected:float() - actual:float()):abs():max() <= 1)
end

describe("a bicubic warp", function()
  local function warp(x, fill)
    return image.affine(x, recorded.matrix, { mode = "bicubic", width = 45, height = 18, fill = fill })
  end

  it("is OpenCV's, with either border and any number of channels", function()
    assert_within_one(recorded.filled, warp(noise, { 10, 128, 250 }))
    assert_within_one(recorded.edged[2], warp(noise[2], "edge"))
    assert_within_one(torch.cat({ recorded.edged, recorded.edged }, 1), warp(torch.cat({ noise, noise }, 1), "edge"))
  end)

  it("keeps whole positions and flat areas exact", function()
    local turned = image.rotate(noise, math.pi / 2, { mode = "bicubic", width = 13, height = 37 })
    assert.is_true(turned:equal(image.vflip(noise:permute(1, 3, 2))))
    for _, level in ipairs { 0, 1, 127, 255 } do
      local flat = image.rotate(noise:clone():fill(level), 0.3, { mode = "bicubic", fill = level })
      assert.same({ level, level }, { flat:min(), flat:max() })
    end
  end)

  it("gives the fill far from the image, and takes only bytes", function()
    local far = image.affine(noise, { { 1e308, -1e308, 1e300 }, { 0, 1, -1e300 } }, { mode = "bicubic", fill = 9 })
    assert.same({ 9, 9 }, { far:min(), far:max() })
    assert.error_matches(function() warp(noise:float(), 0) end, "takes bytes")
  end)
end)

describe("image.shiftHSV", function()
  it("is OpenCV's round trip, with the hue wrapping", function()
    assert_within_one(recorded.raised, image.shiftHSV(noise, 10, 40, 30))
    assert_within_one(recorded.lowered, image.shiftHSV(noise, -7, -40, -30))
    assert.error_matches(function() image.shiftHSV(noise[1], 0, 0, 0) end, "red, green and blue")
  end)
end)

describe("image.dilate", function()
  it("is OpenCV's at even and odd sizes", function()
    assert.is_true(image.dilate(noise, 4):equal(recorded.dilated4))
    assert.is_true(image.dilate(noise, 5):equal(recorded.dilated5))
    assert.equal(255, image.dilate(noise, 1000):min())
  end)
end)

describe("drawing", function()
  it("colours the pixels near a point or a segment, as far as the image goes", function()
    local x = torch.ByteTensor(4, 6)
    image.drawLine(image.drawDisc(x, 0, 1, 1, { color = 1 }), 3, 1, 13, 11, { color = 2 })
    image.drawDisc(x, -50, 1e6, 3)
    assert.same({ { 1, 0, 0, 0, 0, 0 }, { 1, 1, 0, 2, 0, 0 }, { 1, 0, 0, 0, 2, 0 }, { 0, 0, 0, 0, 0, 2 } }, x:totable())
  end)

  it("refuses what it could not draw on or at", function()
    assert.error_matches(function() image.drawDisc(noise:permute(1, 3, 2), 1, 1, 1) end, "not contiguous")
    assert.error_matches(function() image.drawDisc(noise:clone(), 0 / 0, 1, 1) end, "not a finite number")
    assert.error_matches(function() image.drawDisc(noise:float(), 1, 1, 1) end, "bytes")
  end)
end)
