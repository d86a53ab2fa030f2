local image = require "image"
local json = require "sys.json"
local lfs = require "lfs"
local models = require "models"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local tiny = require "tests.support.manual.tiny"
local torch = require "torch"

local succeed, fail = runs.of("recipes/classify.lua")

-- An EXIF segment which says that the picture is to be turned a quarter clockwise.
local TURNED = "\xFF\xE1\0\34Exif\0\0MM\0*\0\0\0\8\0\1\1\18\0\3\0\0\0\1\0\6\0\0\0\0\0\0"

local function photo(path, channel, height, width)
  local pixels = torch.ByteTensor(3, height or 20, width or 24):random(0, 60)
  pixels[channel]:add(150)
  scratch.mkdir(sys.parent(path))
  image.save(path, pixels)
  return path
end

describe("fine-tuning on bare class folders", function()
  local top = scratch.folder()
  local data, start, whole, log = top .. "/photos", top .. "/tiny.safetensors", top .. "/whole", nil

  local function tuned(out, ...)
    return { "--finetune", "--data", data, "--pretrained", start, "--input-size", 16, "--out", out, "-j0", ... }
  end

  setup(function()
    torch.manualSeed(1)
    torch.save(start, models.classifier("tiny"):state())
    for i = 1, 20 do photo(("%s/car/%d.jpg"):format(data, i), 1) end
    for i = 1, 4 do photo(("%s/train/%d.png"):format(data, i), 2) end
    local large = scratch.read(photo(data .. "/one/large.jpg", 3, 72, 144))
    scratch.write(data .. "/one/large.jpg", large:sub(1, 2) .. TURNED .. large:sub(3))
    scratch.write(data .. "/car/cut.jpg", large:sub(1, 900))
    for _, junk in ipairs { "car/notes.txt", "empty/.DS_Store", "runs/old/log.txt", "runs/old/metrics.jsonl" } do
      scratch.write(data .. "/" .. junk)
    end
    photo(data .. "/runs/old/preview.png", 1)
    photo(data .. "/loose.jpg", 1)
    log = succeed(tuned(whole, "--opt", "AdamW", "--lr", 3e-4))
  end)

  it("says what it chose, held out and left out", function()
    for _, text in ipairs {
      "There are no images in [^\n]*/empty\n", "Passing over a file [^\n]*notes.txt", "such as [^\n]*/loose.jpg",
      "Leaving out a file: [^\n]*car/cut.jpg", "/one has one image", "\n +16 +4  car\n +1 +0  one\n +3 +1  train\n",
      "repeats the smaller ones: 26 images", "\n  batch_size +16\n.*\n  epochs +30\n",
    } do
      assert.matches(text, log)
    end
    assert.not_matches("\n  lr ", log)
    assert.equal(6, select(2, scratch.read(whole .. "/held-out.csv"):gsub("\n", "")))
  end)

  it("trains on an upright, smaller copy of a large photo", function()
    local copies = whole .. "/small-copies/train/"
    assert.same({ 1, 36, 72 }, { #sys.list(copies), image.size(copies .. sys.list(copies)[1]) })
  end)

  it("keeps the statistics, and as best the likeliest weights, which name a class with no other flag", function()
    local best, likeliest = whole .. "/best.safetensors", 0
    assert.is_true(torch.load(start)["features.0.1.running_var"]:equal(torch.load(best)["features.0.1.running_var"]))
    for _, line in ipairs(runs.metrics(whole, "top1")) do likeliest = math.max(likeliest, line.likelihood) end
    local held = top .. "/held"
    for path, class in scratch.read(whole .. "/held-out.csv"):gmatch('\n"(.-)","(.-)"') do
      scratch.write(("%s/%s/%s"):format(held, class, path:match("[^/]*$")), scratch.read(path))
    end
    succeed { "--weights", best, "-e", "--data", held, "--out", top .. "/scored" }
    assert.near(likeliest, 100 * math.exp(-runs.metrics(top .. "/scored")[1].val_loss), 1e-4)
    local green = photo(top .. "/new.jpg", 2)
    assert.matches("%.jpg\n +[%d.]+%%  train\n", succeed { "--weights", best, "--predict", green })
  end)

  it("holds out by the seed, and resumes to the same bits", function()
    local function held_out(folder) return scratch.read(folder .. "/held-out.csv") end
    succeed(tuned(top .. "/other", "--seed", 2, "--max-steps", 0))
    assert.not_equal(held_out(whole), held_out(top .. "/other"))
    succeed(tuned(top .. "/paused", "--opt", "AdamW", "--lr", 3e-4, "--max-steps", 3))
    succeed { "--resume", top .. "/paused", "--max-steps", 6, cwd = "/" }
    assert.equal(held_out(whole), held_out(top .. "/paused"))
    assert.equal(json.encode(runs.metrics(whole, "loss")[6]), json.encode(runs.metrics(top .. "/paused", "loss")[6]))
  end)

  it("holds out the same photos on resuming, whichever have come or gone and whatever the seed", function()
    local out, moved = top .. "/changed", top .. "/moved"
    local function held_out()
      local names = {}
      for name in scratch.read(out .. "/held-out.csv"):gmatch '/(%a+/[^/"]*)",' do names[#names + 1] = name end
      table.sort(names)
      return names
    end
    succeed(tuned(out, "--max-steps", 0))
    local before = held_out()
    tiny.copy(data, moved)
    assert(os.remove(moved .. "/" .. table.remove(before, 1)))
    for i = 1, 3 do photo(("%s/car/0%d.jpg"):format(moved, i), 1) end
    for _, seed in ipairs { 1, 2 } do
      local printed = succeed { "--resume", out, "--data", moved, "--max-steps", 0, "--seed", seed }
      assert.matches("4 held out as before", printed)
      assert.same(before, held_out())
    end
    for _, name in ipairs(before) do assert(os.remove(moved .. "/" .. name)) end
    assert.matches("None of the images that the run held out", succeed { "--resume", out, "--max-steps", 0 })
  end)

  it("picks published weights for the architecture", function()
    local function chosen(...)
      local given = { finetune = true, data = data, arch = ... }
      require("classify.finetune").translate({}, given)
      return { given.arch, given.pretrained }
    end
    assert.same({ "resnet18", "hf:timm/resnet18.tv_in1k" }, chosen())
    assert.same({ "resnet50", "hf:timm/resnet50.tv_in1k" }, chosen("resnet50"))
  end)

  it("checks the data without fetching weights", function()
    local words = { "classify", "--finetune", "--data", data, "--pretrained", top .. "/absent", "--check-data" }
    assert.matches("car/cut.jpg.*the data has 1 problem", (select(3, program.run(words))))
  end)

  it("names what is lacking, and leaves no folder", function()
    local out = top .. "/none"
    photo(top .. "/single/a/1.jpg", 1)
    for problem, words in pairs {
      ["--finetune needs your images"] = { "--finetune", "--out", out },
      ["knows no ImageNet weights for vgg11"] = { "--finetune", "--data", data, "-a", "vgg11", "--out", out },
      ["only the class a"] = tuned(out, "--data", top .. "/single"),
      ["images of no class"] = tuned(out, "--data", data .. "/car"),
    } do
      assert.matches(problem, fail(words), 1, true)
      assert.is_nil(lfs.attributes(out))
    end
  end)
end)
