-- nnlua.load gives each recipe's --predict answers. The classifier's are compared in installed_spec.lua.
local image = require "image"
local json = require "sys.json"
local nnlua = require "nnlua"
local predictor = require "nnlua.predictor"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local top = scratch.folder()
local photo = top .. "/photo.png"
torch.manualSeed(1)
image.save(photo, image.scale(torch.rand(3, 5, 5), 48, 40))

-- Writes a model's weights, and returns a predictor of them and --predict's record of the photo.
local function both(recipe, model, settings, ...)
  local weights, results = ("%s/%s.safetensors"):format(top, recipe), ("%s/%s.json"):format(top, recipe)
  local about = require("train.checkpoint").describe("weights", recipe, nil, settings)
  require("torch.safetensors").write(weights, model:state(), about)
  runs.of("recipes/" .. recipe .. ".lua") {
    "--weights", weights, "--predict", photo, "--results", results, "--out", top .. "/" .. recipe, ...,
  }
  return nnlua.load(weights, { ... }), json.decode(scratch.read(results))[1]
end

-- The answer, which must be the same by every way of asking, and from a replica that holds no weights of its own.
local function answer(loaded)
  local result, replica = loaded:predict(photo), predictor.unpack(loaded:pack())
  assert.is_true(result:equal(loaded:predict(image.load(photo, 3, "byte"))))
  assert.is_true(result:equal(replica:predictContent(scratch.read(photo))))
  local first = loaded.model:namedParameters()[1]
  first.value:zero()
  assert.equal(0, replica.model:state()[first.name]:norm())
  return result
end

describe("nnlua.load", function()
  it("gives a person's feature", function()
    local settings = { ["MODEL.NAME"] = "tiny", ["INPUT.SIZE_TEST"] = { 32, 16 } }
    local loaded, record = both("reid_center", require "models.reid" { classes = 2, backbone = "tiny" }, settings)
    assert.is_true(answer(loaded):dist(torch.Tensor(record.feature)) < 1e-6)
    assert.error_matches(function() loaded:predict(torch.rand(3, 4, 4)) end, "must be 3xHxW bytes, not float")
  end)

  it("gives a map of edges, and takes flags", function()
    local model = require "models.rcf" { backbone = "tiny", init = "calm" }
    local settings = { backbone = "tiny", input_size = "native", normalize = "imagenet" }
    local loaded, record = both("rcf_edges", model, settings, "--multi-scale")
    local expected = image.load(record.soft, 1, "byte")[1]
    assert.is_true(expected:max() > expected:min())
    assert.is_true((answer(loaded) * 255):byte():equal(expected))
  end)

  it("gives people", function()
    torch.manualSeed(1)
    local model = require "models.openpose" { stages = 1, width = 0.125 }
    for _, parameter in ipairs(model:namedParameters()) do -- in a fixed order, as some draws find nobody
      local name, tensor = parameter.name, parameter.value
      if name:find("conv5_CPM.*weight") then tensor:normal(0, 0.3) elseif name:find("weight") then
        tensor:normal(0, math.sqrt(2 / tensor[1]:nElement()))
      end
    end
    local loaded, record = both("openpose", model, { stages = 1, width = 0.125 }, "inference_img_size", "64")
    local rows = answer(loaded):totable()
    assert.is_true(#rows > 0)
    assert.equal(#record.people, #rows)
    for i, person in ipairs(record.people) do
      assert.near(person.score, table.remove(rows[i]), 1e-4)
      assert.same(person.keypoints, rows[i])
    end
  end)

  it("takes another program's weights as those of the recipe that the flags name", function()
    local weights = top .. "/foreign.safetensors"
    torch.save(weights, require "models.reid" { classes = 2, backbone = "tiny" }:state())
    assert.error_matches(function() nnlua.load(weights) end, "name that with %-%-arch")
    assert.error_matches(function() nnlua.load(weights, { "--recipe", "ocr" }) end, "'ocr' is not one of classify")
    assert.error_matches(function() nnlua.load(weights, { "--seed", 3, "--recipe=ocr" }) end, "'ocr' is not one of")
    assert.error_matches(function() nnlua.load(weights, { "--recipe" }) end, "needs a value")
    assert.error_matches(function() nnlua.load(weights, "--multi-scale") end, "a list of words, not a string")
    assert.equal(1, nnlua.load(weights, { "--recipe", "reid_center", "MODEL.NAME", "tiny" }):predict(photo):dim())
  end)
end)
