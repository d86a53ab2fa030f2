local datasets = require "reid.datasets"
local demo = require "reid.demo"
local image = require "image"
local mistake = require "nnlua.mistake"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local function written(options)
  local dir = scratch.folder() .. "/new/demo"
  demo.write(dir, options)
  return datasets.load(datasets.detect(dir), dir)
end

describe("reid.demo", function()
  it("writes Market-1501's format, with other identities to score than to train on", function()
    local set = written { identities = 3, images = 4 }
    assert.same({ "market1501", { "1", "2", "3" }, 12, 9 }, { set.name, set.classes, #set.train, #set.gallery })
    assert.same({ 4, 5, 6 }, set.query:column("id"):totable())
    assert.same({ 3, 128, 64 }, image.load(set.query[1].path, 3, "byte"):size())
  end)

  it("gives a query a match in another camera, even with two images", function()
    local set = written { identities = 1, images = 2 }
    assert.equal(set.query[1].id, set.gallery[1].id)
    assert.not_equal(set.query[1].camera, set.gallery[1].camera)
  end)

  it("writes the same files whatever the seed, and leaves the caller's generator alone", function()
    local pictures = {}
    for seed = 1, 2 do
      torch.manualSeed(seed)
      local before = torch.getRNGState()
      local set = written { identities = 1, images = 2 }
      assert.same(before, torch.getRNGState())
      pictures[seed] = { scratch.read(set.train[1].path), scratch.read(set.train[2].path) }
    end
    assert.same(pictures[1], pictures[2])
    assert.not_equal(pictures[1][1], pictures[1][2])
  end)

  it("refuses a size or a folder that cannot work", function()
    assert.error_matches(function() written { identities = 751 } end, "identities must be .* 1 to 750, not 751")
    assert.error_matches(function() written { images = 1 } end, "images must be")
    local file = scratch.write(scratch.folder() .. "/file")
    local _, problem = pcall(demo.write, file)
    assert.is_true(mistake.is(problem))
    assert.matches(file, tostring(problem), 1, true)
  end)
end)
