-- The scorer and the masks against pycocotools' recorded answers, and results files.
local dataset = require "pose.dataset"
local json = require "sys.json"
local masks = require "pose.masks"
local mistake = require "nnlua.mistake"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local score = require "pose.score"
local scratch = require "tests.support.scratch"
local skeleton = require "pose.skeleton"
local sys = require "sys"
local torch = require "torch"

local oracle = json.decode(sys.read(os.getenv "NNLUA_KEYPOINTS" or program.home .. "/tests/oracle/keypoints.json"))
local FIGURES = { "ap", "ap50", "ap75", "apMedium", "apLarge", "ar", "ar50", "ar75", "arMedium", "arLarge" }
local folder = scratch.folder()

local function write(name, value) return scratch.write(folder .. "/" .. name, json.encode(value)) end

local function checksum(mask)
  local crc = 0
  for _, row in ipairs(mask:totable()) do crc = sys.crc32(string.char(table.unpack(row)), crc) end
  return crc
end

describe("masks", function()
  local truth = oracle.masks.truth

  it("of polygons and both run-length forms equal pycocotools'", function()
    for i, person in ipairs(truth.annotations) do
      assert.equal(oracle.masks.regions[i], checksum(masks.decode(person.segmentation, 24, 31)), "annotation " .. i)
    end
  end)

  it("ignore invalid people, and what no earlier annotation covers of a crowd", function()
    local set = dataset.load { annotations = write("masks.json", truth), training = true }
    for i, expected in ipairs(oracle.masks.ignored) do
      assert.equal(expected, checksum(dataset.ignored(set.samples[i])), "image " .. i)
    end
  end)

  it("refuse damaged regions", function()
    local function runs(counts) return { size = { 2, 3 }, counts = counts } end
    for reason, segmentation in pairs {
      ["polygon 1 is not a list of x, y pairs"] = { { 1, 2, 3 } },
      ["polygon 2 has no place in an image as its corner 2"] = { {}, { 1, 2, 1e30, 4 } },
      ["`counts` covers 7 pixels, but `size` is 2 by 3"] = runs { 3, 4 },
      ["`counts` has no length as its run 2"] = runs { 7, -1 },
      ["`counts` ends within a number"] = runs "1P",
      ["`counts` is damaged at character 2"] = runs "1!",
      ["`counts` is damaged at character 8"] = runs(("o"):rep(20)),
      ["`counts` is neither a list nor a string"] = runs(6),
      ["`size` is not a height and a width"] = { counts = { 6 } },
    } do
      assert.same({ nil, reason }, { masks.pack(segmentation) })
    end
  end)
end)

describe("the keypoint scorer", function()
  local case = oracle.scores[2]
  local truth = write("truth.json", case.truth)
  local set = dataset.load { annotations = truth }

  it("gives pycocotools' ten figures", function()
    for i, each in ipairs(oracle.scores) do
      local scores = score.files(write("results.json", each.results), write("each.json", each.truth))
      for j, name in ipairs(FIGURES) do assert.near(each.figures[j], scores[name], 1e-12, name .. " of case " .. i) end
    end
  end)

  it("scores no results as 0, and a range without people as not available", function()
    local scores = score.files(write("none.json", {}), write("each.json", oracle.scores[3].truth))
    assert.equal("AP 0.0000  AP50 0.0000  AP75 0.0000  APm 0.0000  APl n/a\n"
      .. "AR 0.0000  AR50 0.0000  AR75 0.0000  ARm 0.0000  ARl n/a", score.summary(scores))
  end)

  it("makes a result in the file's order, without the neck", function()
    local joints = torch.zeros(18, 3)
    joints[2]:fill(9)
    joints[16]:copy(torch.Tensor { 3, 4.5, 0.7 })
    joints[15]:copy(torch.Tensor { 8, 8, 0 })
    assert.equal('{"category_id":1,"image_id":7,"keypoints":[0,0,0,3,4.5,2' .. (",0"):rep(45) .. '],"score":1.5}',
      json.encode(score.result(skeleton.coco(), 7, joints, 1.5)))
  end)

  it("gathers over ranks what one would have written", function()
    local script = scratch.write(folder .. "/gather.lua", [[
      local score, share = require "pose.score", {}
      for _, result in ipairs(score.read(arg[2], require("pose.dataset").load { annotations = arg[1] })) do
        if result.image_id % 2 == dist.world:rank() then share[#share + 1] = result end
      end
      score.write(arg[3] .. dist.world:rank(), score.gather(share))]])
    local results = write("results.json", case.results)
    assert.same({ 0, "", "" }, { ranks.run(2, { script, truth, results, folder .. "/rank" }) })
    score.write(folder .. "/alone", score.gather(score.read(results, set)))
    assert.equal(sys.read(folder .. "/alone"), sys.read(folder .. "/rank1"))
    assert.near(case.figures[1], score.files(folder .. "/rank0", truth).ap, 1e-12)
  end)

  it("names what is wrong with a results file", function()
    local function changed(key, value)
      local result = json.decode(json.encode(case.results[1]))
      result[key] = value
      return { result }
    end
    for message, results in pairs {
      ["result 1: there is no image 5000 in " .. truth] = changed("image_id", 5000),
      ["result 1: `score` is not a number"] = changed("score", "high"),
      ["result 1: `keypoints` must hold 9 numbers"] = changed("keypoints", { 1, 2, 2 }),
      ["result 1: keypoint 2 is not three numbers"] = changed("keypoints", { 1, 2, 2, 0 / 0, 2, 2, 1, 2, 2 }),
      ["no result has the `category_id` 1"] = changed("category_id", 0),
      ["is not a list of COCO results"] = case.truth,
    } do
      local _, raised = pcall(score.read, write("bad.json", results), set)
      assert.is_true(mistake.is(raised), message)
      assert.matches(message, raised.message, 1, true)
    end
  end)
end)
