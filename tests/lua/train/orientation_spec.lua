-- Each recipe turns images upright by their EXIF tag alike in training, scoring and predicting, unless `exif` is off.
local image = require "image"
local nnlua = require "nnlua"
local recipe = require "tests.support.recipe"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local tiny = require "tests.support.manual.tiny"
local train = require "train"

-- A PNG of these stored pixels, with an eXIf chunk after its header.
local function tagged(pixels, orientation)
  local file = assert(require("image.core").encode(pixels, "png", 100))
  local chunk = "eXIfMM\0*" .. (">I4I2 I2I2I4I2I2 I4"):pack(8, 1, 0x112, 3, 1, orientation, 0, 0)
  return file:sub(1, 33) .. (">I4"):pack(#chunk - 4) .. chunk .. (">I4"):pack(sys.crc32(chunk)) .. file:sub(34)
end

-- Ways to store an image, so that each must give the same pixels. The orientations 6 and 8 undo each other, and
-- the rest themselves.
local WAYS = {
  upright = function(pixels) return tagged(pixels, 1) end,
  turned = function(pixels, orientation)
    local undoing = ({ [6] = 8, [8] = 6 })[orientation] or orientation
    return tagged(image.decompress(tagged(pixels, undoing), 3, "byte"), orientation)
  end,
  ignored = tagged,
}

local function outcome(name, way)
  local succeed, top = recipe.commands(name), scratch.folder()
  tiny.copy(tiny.data(name), top .. "/data")
  local paths = train.images.find(top .. "/data")
  for i, path in ipairs(paths) do scratch.write(path, WAYS[way](image.load(path, 3, "byte"), 8 - (i - 1) % 8)) end

  local photo = paths[1]:sub(#top + 2)
  succeed(tiny.settings(name, { "--data", "data", "--out", "run", "exif", way ~= "ignored", cwd = top }))
  succeed { "--weights", "run", "--predict", photo, "--results", "found.csv", "--out", "found", cwd = top }
  local found = { metrics = runs.metrics(top .. "/run"), table = scratch.read(top .. "/found.csv") }
  for _, path in ipairs(name ~= "classify" and name ~= "reid_center" and train.images.find(top .. "/found") or {}) do
    found[path:sub(#top + 2)] = sys.crc32(scratch.read(path))
  end
  found.answer = nnlua.load(top .. "/run"):predict(paths[1]):totable()
  return found
end

describe("EXIF orientation", function()
  for _, name in ipairs { "classify", "reid_center", "rcf_edges", "openpose" } do
    it("is followed everywhere in " .. name .. ", or nowhere if its weights say so", function()
      local upright = outcome(name, "upright")
      assert.same(upright, outcome(name, "turned"))
      assert.same(upright, outcome(name, "ignored"))
    end)
  end
end)
