local datasets = require "reid.datasets"
local refusal = require "tests.support.refusal"
local scratch = require "tests.support.scratch"

local BOXES = { "bounding_box_train", "query", "bounding_box_test" }
local MSMT_IMAGE = "0000/0000_000_15_0303morning_0015_0.jpg"

-- Writes a dataset whose three splits each hold one image.
local function folder_set(splits, image)
  return function(root)
    for _, split in ipairs(splits) do scratch.write(("%s/%s/%s"):format(root, split, image)) end
    return root
  end
end

local function listed_set(train, test)
  return function(root)
    for _, split in ipairs { "train", "query", "gallery" } do
      scratch.write(("%s/list_%s.txt"):format(root, split), MSMT_IMAGE .. " 0\n")
    end
    return folder_set({ train, test }, MSMT_IMAGE)(root)
  end
end

local market = folder_set(BOXES, "0002_c6s1_000451_03.jpg")
local duke = folder_set(BOXES, "7140_c8_f0046182.jpg")
local veri = folder_set({ "image_train", "image_query", "image_test" }, "0776_c020_00016450_0.jpg")
local cuhk = folder_set(BOXES, "1467_c2_9.png")
local msmt = listed_set("mask_train_v2", "mask_test_v2")

local function assert_mistake(name, dir, text) assert.matches(text, refusal(datasets.load, name, dir), 1, true) end

describe("reid.datasets", function()
  for _, case in ipairs {
    { "market1501", market, "Market-1501-v15.09.15", id = 2, camera = 6 },
    { "market1501", market, "market1501/Market-1501-v15.09.15", id = 2, camera = 6 },
    { "market1501", folder_set(BOXES, "12_c1.jpg"), "my [own] 100% set", id = 12, camera = 1 },
    { "dukemtmc", duke, "dukemtmc-reid/DukeMTMC-reID", id = 7140, camera = 8 },
    { "veri", veri, "VeRi", id = 776, camera = 20 },
    { "msmt17", msmt, "msmt17/MSMT17_V2", id = 0, camera = 15 },
    { "msmt17", listed_set("train", "test"), "MSMT17_V1", id = 0, camera = 15 },
    { "cuhk03", cuhk, "cuhk03-np/labeled", id = 1467, camera = 2 },
    { "cuhk03", folder_set(BOXES, "0001_c1_1.jpeg"), "cuhk03/cuhk03-np/detected", id = 1, camera = 1 },
  } do
    local name, write, place = table.unpack(case)
    it(("finds %s in %s, from there and from above"):format(name, place), function()
      local root = scratch.folder() .. "/0099_c3s1" -- not to be taken for an id and a camera
      local folder = write(root .. "/" .. place)
      for _, dir in ipairs { folder, folder .. "/", folder:match("^(.*)/"), root } do
        assert.equal(name, datasets.detect(dir))
        local set = datasets.load(name, dir)
        assert.same({ name, folder, { tostring(case.id) } }, { set.name, set.folder, set.classes })
        for _, split in ipairs { set.train, set.query, set.gallery } do
          assert.same({ 1, case.id, case.camera }, { #split, split[1].id, split[1].camera })
          assert.equal("", scratch.read(split[1].path))
        end
      end
    end)
  end

  it("picks the named dataset among others, and CUHK03's detected boxes", function()
    local root = scratch.folder()
    local folders = { market1501 = market(root .. "/a"), dukemtmc = duke(root .. "/b") }
    folders.cuhk03 = cuhk(root .. "/CUHK03-NP/detected")
    cuhk(root .. "/CUHK03-NP/labeled")
    for name, folder in pairs(folders) do assert.equal(folder, datasets.load(name, root).folder) end
    assert.is_nil(datasets.detect(root))

    market(root .. "/c")
    assert_mistake("market1501", root, ("both '%s/a' and '%s/c'"):format(root, root))
    assert.equal(market(root .. "/market1501"), datasets.load("market1501", root).folder)
  end)

  it("labels ids in order, drops junk, keeps background and ignores strays", function()
    local root = market(scratch.folder())
    for _, name in ipairs {
      "1500_c1s1_1_00.JPG", "0010_c2s1_1_00.jpg.jpg", "0010_c3s1_1_00.jpg", "-1_c1s1_1_00.jpg",
      "Thumbs.db", "._0003_c1s1_1_00.jpg", "README", "0004_c1s1_1_00.jpg/0005_c1s1_1_00.jpg",
    } do scratch.write(root .. "/bounding_box_train/" .. name) end
    scratch.write(root .. "/bounding_box_test/0000_c1s1_1_00.jpg")
    scratch.write(root .. "/bounding_box_test/-1_c1s1_1_00.jpg")

    local set = datasets.load("market1501", root)
    assert.same({ "2", "10", "1500" }, set.classes)
    assert.same({ 1, 2, 2, 3 }, set.train:column("label"):totable())
    assert.same({ 0, 2 }, set.gallery:column("id"):totable())
    assert.same({
      "split       ids   images  cameras",
      "train         3        4        4",
      "query         1        1        1",
      "gallery       2        2        2",
    }, datasets.describe(set))
  end)

  it("keeps every id of DukeMTMC", function()
    local root = duke(scratch.folder())
    scratch.write(root .. "/query/-1_c1_f1.jpg")
    assert.same({ -1, 7140 }, datasets.load("dukemtmc", root).query:column("id"):totable())
  end)

  it("names a wrong dataset or folder", function()
    local root = scratch.folder()
    assert.is_nil(datasets.detect(root))
    assert.is_nil(datasets.detect(root .. "/absent"))
    assert_mistake("imagenet", root, "'imagenet': use one of market1501, dukemtmc, veri, msmt17, cuhk03")
    assert_mistake("veri", root .. "/absent", root .. "/absent'")
    assert_mistake("veri", market(root), "looked for image_train")
    scratch.remove(root .. "/query")
    assert_mistake("market1501", root, ("no folder '%s/query'"):format(root))
    assert_mistake("market1501", root, scratch.mkdir(root .. "/query") .. " has no images")
  end)

  it("names a wrong image", function()
    for name, text in pairs {
      ["photo.jpg"] = "the name must start",
      ["99999999999999999999_c1.jpg"] = "the name must start",
      ["1502_c1s1.jpg"] = "id 1502 is outside",
      ["-2_c1s1.jpg"] = "id -2 is outside",
      ["0001_c0s1.jpg"] = "camera 0 is outside",
      ["0001_c7s1.jpg"] = "camera 7 is outside",
      ["0001_c12s1.jpg"] = "camera 12 is outside",
    } do
      local root = market(scratch.folder())
      assert_mistake("market1501", root, scratch.write(root .. "/query/" .. name) .. ": " .. text)
    end
  end)

  it("names a wrong list", function()
    local root = msmt(scratch.folder())
    scratch.write(root .. "/mask_train_v2/0_0_16_x.jpg")
    for line, text in pairs {
      [MSMT_IMAGE] = ":2: expected an image and its id",
      ["photo.jpg 0"] = ":2: expected an image and its id",
      ["0_0_01_x.jpg 0"] = ":2: there is no image",
      ["0_0_16_x.jpg 0"] = ":2: camera 16 is outside",
      [MSMT_IMAGE .. " 2"] = ": ids must run from 0 without gaps, but lack 1",
    } do
      assert_mistake("msmt17", root, scratch.write(root .. "/list_train.txt", MSMT_IMAGE .. " 0\n" .. line) .. text)
    end
    os.remove(root .. "/list_train.txt")
    assert_mistake("msmt17", root, "list_train.txt: No such file")
    scratch.remove(root .. "/mask_train_v2")
    assert_mistake("msmt17", root, "mask_train_v2'")
  end)
end)
