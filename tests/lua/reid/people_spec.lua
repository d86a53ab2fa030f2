local demo = require "reid.demo"
local image = require "image"
local json = require "sys.json"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local RECIPE = "recipes/reid_center.lua"
local succeed, fail = runs.of(RECIPE)

describe("one's own people", function()
  local top = scratch.folder()
  local people, cameras, whole, log = top .. "/people", top .. "/cameras", top .. "/whole", nil
  local weights, env = whole .. "/model.safetensors", { NNLUA_CACHE = top .. "/cache" }

  local function tiny(data, out, ...)
    return {
      "--data", data, "--out", out, "--workers", 0, "MODEL.NAME", "tiny", "INPUT.SIZE_TRAIN", "[64,32]",
      "INPUT.SIZE_TEST", "[64,32]", ...,
    }
  end

  -- Unit features by path, as --predict gives them.
  local function features_of(folder)
    local out, by_path = scratch.folder(), {}
    succeed { "--weights", weights, "--predict", folder, "--out", out }
    local rows = torch.load(out .. "/features.safetensors").features
    for i, path in ipairs(json.decode(scratch.read(out .. "/features.json")).paths) do by_path[path] = rows[i] end
    return by_path
  end

  local function ranked(by_path, query, is_left_out)
    local paths = {}
    for path in pairs(by_path) do paths[#paths + 1] = not is_left_out(path) and path or nil end
    table.sort(paths, function(a, b) return by_path[a]:dot(query) > by_path[b]:dot(query) end)
    return paths
  end

  local function mean_precision(by_path, group_of)
    local sum, count = 0, 0
    for query, feature in pairs(by_path) do
      local hits, precision = 0, 0
      for rank, path in ipairs(ranked(by_path, feature, function(path) return group_of(path) == group_of(query) end)) do
        if path:match("person %d+") == query:match("person %d+") then
          hits = hits + 1
          precision = precision + hits / rank
        end
      end
      sum, count = sum + precision / hits, count + 1
    end
    return 100 * sum / count
  end

  setup(function()
    demo.write(top .. "/made", { identities = 5, images = 4 })
    local source = top .. "/made/bounding_box_train/"
    for i, name in ipairs(sys.list(source)) do
      local person, content = "/person " .. name:match("%d+"), scratch.read(source .. name)
      scratch.write(("%s%s/%d.jpg"):format(people, person, i), content)
      scratch.write(("%s%s/%s/%d.jpg"):format(cameras, person, i % 2 == 0 and "door" or "hall", i), content)
    end
    log = succeed(tiny(people, whole, "--finetune", "--epochs", 2))
  end)

  it("holds out some, shrinks the batch to the rest, and says so", function()
    assert.matches("12 images of 3 people to train on.*8 images of 2 people, held out by seed 1", log)
    assert.matches("shrinks from 16 images to 12.*\n  SOLVER.STEPS +%[2%]\n", log)
    local held = scratch.read(whole .. "/held-out.csv")
    for _, name in ipairs(select(2, require("torch.safetensors").read(weights)).classes) do
      assert.not_matches(name, held, 1, true)
    end
  end)

  it("trains on the same people on resuming, whichever images have gone", function()
    local out, fewer = scratch.folder() .. "/run", top .. "/fewer"
    assert.equal(0, (program.execute { "cp", "-r", people, fewer }))
    local listed = scratch.read(whole .. "/held-out.csv")
    local function remove(person, first)
      local names = sys.list(fewer .. "/" .. person)
      for i = first, #names do assert(os.remove(("%s/%s/%s"):format(fewer, person, names[i]))) end
    end
    remove(listed:match '\n".-","(.-)"', 2)
    assert.matches("12 images of 3 people to train on.*5 images of 2 people, held out as before",
      succeed { "--resume", whole, "--out", out, "--data", fewer, "--epochs", 3, "--seed", 2 })
    remove(listed:match '"([^"]*)"%s*$', 2)
    assert.matches("too few images left of the people that .* held out", fail { "--resume", out })
    local trained = select(2, require("torch.safetensors").read(weights)).classes[1]
    remove(trained, 1)
    assert.matches("has no images of " .. trained .. ", whom", fail { "--resume", out })
  end)

  it("scores only those that the weights have not seen", function()
    local out = scratch.folder()
    assert.matches("3 of the 5 people", succeed { "--weights", weights, "--evaluate", "--data", people, "--out", out })
    assert.equal(runs.metrics(whole, "mAP")[2].mAP, runs.metrics(out)[1].mAP)
  end)

  it("leaves out only the query itself, or with cameras all of its person from its camera", function()
    local scores = {}
    for folder, group_of in pairs { [people] = tostring, [cameras] = sys.parent } do
      local out = scratch.folder()
      succeed { "--weights", weights, "--evaluate", "--data", folder, "--out", out, "DATASETS.HOLD_OUT", 1 }
      scores[folder] = runs.metrics(out)[1].mAP
      assert.near(mean_precision(features_of(folder), group_of), scores[folder], 1e-6)
    end
    assert.not_near(scores[people], scores[cameras], 0.1)
  end)

  it("asks for more people than two", function()
    local few = cameras .. "/" .. sys.list(cameras)[1]
    assert.matches("needs images of 4 or more, and has 2", fail(tiny(few, top .. "/none")))
  end)

  it("searches a gallery, whose cache follows its files and the weights", function()
    local names = sys.list(top .. "/made/bounding_box_test")
    local gallery, out = top .. "/made/bounding_box_test/", top .. "/found"
    local query = gallery .. names[2]
    local function search(...)
      return { "--weights", weights, "--predict", query, "--gallery", gallery, "--out", out, env = env, ... }
    end
    local function cached(printed) return tonumber(printed:match("(%d+) of them with features")) end
    local function is_query(path) return path == query end
    local by_path = features_of(gallery)
    local function matches_in(file)
      local paths = {}
      for rank, path, similarity in scratch.read(out .. file):gmatch('\n".-",(%d+),"(.-)",(.-),') do
        paths[tonumber(rank)] = path
        assert.near(by_path[path]:dot(by_path[query]), tonumber(similarity), 1e-5)
      end
      return paths
    end

    assert.equal(0, cached(succeed(search("--top", 3))))
    local found = matches_in("/matches.csv")
    assert.same({ table.unpack(ranked(by_path, by_path[query], is_query), 1, 3) }, found)
    local picture = image.load(out .. "/matches/" .. names[2], 3)
    for left, path in pairs { [7] = query, [121] = found[1], [325] = found[3] } do
      local shown = picture:narrow(2, 7, 192):narrow(3, left, 96)
      assert.is_true((shown - image.scale(image.load(path, 3), 96, 192)):abs():mean() < 0.02)
    end

    os.rename(found[3], gallery .. "renamed.jpg")
    os.remove(found[1])
    image.save(found[2], torch.ByteTensor(3, 16, 8))
    scratch.write(gallery .. "bad.jpg")
    local status, printed, errors = program.run { env = env, RECIPE, table.unpack(search("--top", 999)) }
    assert.same({ 1, #names - 2 }, { status, cached(printed) })
    assert.matches("1 file could not be read: .*bad.jpg", errors)
    os.remove(gallery .. "bad.jpg")
    by_path = features_of(gallery)
    assert.same(ranked(by_path, by_path[query], is_query), matches_in("/matches-2.csv"))

    assert.equal(0, cached(succeed(search("TEST.NECK_FEAT", "before"))))
    scratch.write(top .. "/cache/galleries/" .. sys.list(top .. "/cache/galleries")[1], "damaged")
    assert.equal(0, cached(succeed(search())))
  end)
end)
