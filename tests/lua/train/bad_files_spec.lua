-- --check-data and --skip-bad-images in each recipe, on a tiny dataset with some damage.
local image = require "image"
local json = require "sys.json"
local presets = require "tests.support.presets"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local stand_ins = require "train.stand_ins"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local ADVICE = "; --check-data lists all bad files, and --skip-bad-images carries on past them\n"

-- Runs before a recipe, and removes a file when the first epoch's last step has been recorded and saved.
local VANISH = [[
  local Run = require "train.loop"
  local record = Run.record
  function Run:record(fields)
    record(self, fields)
    if self.position == self.length and os.remove %q then self:checkpoint() end
  end]]

local function cut(path) return scratch.write(path, scratch.read(path):sub(1, #scratch.read(path) * 9 // 10)) end

local function shrink(path)
  image.save(path, torch.ByteTensor(3, 9, 9):zero())
  return path
end

local function copy(folder)
  local path = scratch.folder() .. "/data"
  assert(program.execute { "cp", "-r", folder, path } == 0)
  return path
end

local function nth(folder, number) return train.images.find(folder)[number] end

-- Changes the annotations of a split.
local function edit(data, split, change)
  local path = ("%s/annotations/person_keypoints_%s2017.json"):format(data, split)
  local file = json.decode(scratch.read(path))
  change(file)
  scratch.write(path, json.encode(file))
end

-- `spoil` gives bad images: one that is scored, and then some that are trained on. `forget` takes the first out of the
-- dataset. `confuse` adds what no skipping gets past, and gives a part of each problem's line. `without` is what a
-- run says on resuming without one of the `images`.
local TASKS = {
  classify = {
    make = function(data) require("classify.demo").write(data, { train = 2, val = 1 }) end,
    workers = "workers",
    more = { "batch_size", 13, "input_size", 64 }, -- without one image, an epoch has a batch less
    images = "/train",
    without = "has 13 samples in place of 14",
    score = "val_loss",
    spoil = function(data)
      local no_image = scratch.write(nth(data .. "/train", 5), "no")
      return { cut(nth(data .. "/val", 2)), cut(nth(data .. "/train", 1)), no_image }
    end,
    confuse = function(data)
      scratch.write(data .. "/val/stranger/1.jpg")
      assert(require("lfs").link("unmounted", data .. "/train/lost", true))
      return { "val/stranger is not one of the model's", "train/lost leads nowhere" }
    end,
  },
  reid_center = {
    make = function(data) require("reid.demo").write(data, { identities = 4, images = 4 }) end,
    workers = "DATALOADER.NUM_WORKERS",
    images = "/bounding_box_train",
    without = "has 15 samples in place of 16",
    score = "mAP",
    spoil = function(data)
      local bad = { cut(nth(data .. "/query", 1)), scratch.write(data .. "/bounding_box_train/photo.jpg") }
      for number = 1, 4 do bad[#bad + 1] = cut(nth(data .. "/bounding_box_train", number)) end -- a whole identity
      return bad
    end,
    confuse = function(data)
      scratch.remove(data .. "/bounding_box_test")
      return { "there is no folder '" .. data .. "/bounding_box_test'" }
    end,
  },
  rcf_edges = {
    make = function(data) require("edges.demo").write(data, { train = 3, val = 1, test = 2, size = { 48, 48 } }) end,
    workers = "workers",
    more = { "epoch_size", 4 },
    images = "/images/train",
    without = "has 3 samples in place of 4",
    score = "ods",
    spoil = function(data)
      local label = data .. "/groundTruth/train/" .. sys.list(data .. "/groundTruth/train")[1]
      return { cut(nth(data .. "/images/test", 1)), cut(label), cut(nth(data .. "/images/train", 1)),
        shrink(nth(data .. "/images/train", 2)), shrink(data .. "/images/train/unlabelled.png") }
    end,
    confuse = function(data)
      shrink((nth(data .. "/images/val", 1):gsub("jpg$", "png")))
      return { "would share a label" }
    end,
  },
  openpose = {
    make = function(data) require("pose.demo").write(data, { train = 4, val = 2 }) end,
    workers = "workers",
    images = "/train2017",
    without = "has skipped 1 bad file", -- as its annotations still list it
    score = "images",
    spoil = function(data)
      local gone = nth(data .. "/train2017", 4)
      os.remove(gone)
      return { cut(nth(data .. "/val2017", 1)), gone, shrink(nth(data .. "/train2017", 1)) }
    end,
    forget = function(data)
      edit(data, "val", function(file)
        local id = table.remove(file.images, 1).id
        for i = #file.annotations, 1, -1 do
          if file.annotations[i].image_id == id then table.remove(file.annotations, i) end
        end
      end)
    end,
    confuse = function(data)
      edit(data, "train", function(file)
        table.insert(file.annotations, { id = 901, image_id = 77, category_id = 1 })
        table.insert(file.annotations, { id = 902, image_id = file.images[2].id, category_id = 1, area = -1 })
      end)
      return { "annotation 901: there is no image 77", "annotation 902: `area`" }
    end,
  },
}

local function assert_names_once(text, prefix, names)
  for _, name in ipairs(names) do
    local count = 0
    for line in text:gmatch(prefix .. "[^\n]*") do count = count + (line:find(name, 1, true) and 1 or 0) end
    assert.equal(1, count, name .. " in\n" .. text)
  end
end

for _, name in ipairs(presets.NAMES) do
  describe(name, function()
    local task, top = TASKS[name], scratch.folder()
    local clean, data, bad = top .. "/clean", nil, nil

    local function command(folder, ...)
      local words = presets.command(name, 2, 1)
      for i, word in ipairs(words) do words[i] = words[i - 1] == "--data" and folder or word end
      for _, more in ipairs { task.more or {}, { ... } } do table.move(more, 1, #more, #words + 1, words) end
      return table.move(words, 1, #words, 3, { "--threads", 2 })
    end

    local function succeed(words, run)
      local status, out, err = (run or program.run)(words)
      assert.same({ 0, "" }, { status, err })
      return out
    end

    local function on_two_ranks(words) return ranks.run(2, words) end

    setup(function()
      task.make(clean)
      data = copy(clean)
      bad = task.spoil(data)
    end)

    it("finds nothing wrong with good data", function()
      assert.matches("Nothing is wrong with the data\n$", succeed(command(clean, "--check-data")))
    end)

    it("lists all that is wrong at once and writes nothing, on two ranks as on one", function()
      local worse = copy(clean)
      local expected, more = task.spoil(worse), task.confuse(worse)
      table.move(more, 1, #more, #expected + 1, expected)
      local words = command(worse, "--check-data", "--out", top .. "/none", task.workers, 2)
      for _, run in ipairs { program.run, on_two_ranks } do
        local status, _, err = run(words)
        assert.not_equal(0, status)
        assert_names_once(err, "nnlua: ", expected)
        assert.matches(("the data has %d problems\n"):format(#expected), err)
      end
      assert.is_false(sys.isFolder(top .. "/none"))
    end)

    it("stops at a bad image, and says what else can be done", function()
      local status, _, err = program.run(command(data, "--out", top .. "/stopped"))
      assert.same({ 1, ADVICE }, { status, err:sub(-#ADVICE) })
      assert.matches("^nnlua: [^\n]*" .. data:gsub("%p", "%%%0") .. "[^\n]*\n$", err)
    end)

    it("names an image that vanishes during the run, which can then be resumed without it", function()
      local shrinking, out = copy(clean), top .. "/vanished"
      local gone = nth(shrinking .. task.images, 1)
      local status, _, err = program.run { "-e", VANISH:format(gone), table.unpack(command(shrinking, "--out", out)) }
      assert.equal(1, status)
      assert.matches(gone, err, 1, true)
      assert.matches("No such file or directory" .. ADVICE, err, 1, true)
      assert.matches(task.without, succeed { name, "--resume", out, "--skip-bad-images" })
      assert.equal(2, table.remove(runs.metrics(out, "step")).epoch)
    end)

    it("skips and counts bad images, with the same bits on workers and after a resume", function()
      local whole, parts = top .. "/whole", top .. "/parts"
      local total = ("has skipped %d bad files"):format(#bad)
      assert.matches(total, succeed(command(data, "--skip-bad-images", "--out", whole)))
      assert_names_once(scratch.read(whole .. "/log.txt"), "Skipping: ", bad)
      local steps = runs.metrics(whole, "step")
      assert.equal(#bad, steps[#steps].skipped_images)

      succeed(command(data, "--skip-bad-images", "--out", parts, "--max-steps", #steps - 1, task.workers, 2))
      assert.matches(total, succeed { name, "--resume", parts })
      assert.same(runs.metrics(whole), runs.metrics(parts))
      local weights = torch.load(parts .. "/model.safetensors")
      for key, tensor in pairs(torch.load(whole .. "/model.safetensors")) do
        assert.is_true(tensor:equal(weights[key]), key)
      end
    end)

    it("keeps two ranks in step, which resume exactly and score as if the bad image were not in the dataset", function()
      local out, tidied = top .. "/ranks", copy(data)
      assert_names_once(succeed(command(data, "--skip-bad-images", "--out", out), on_two_ranks), "Skipping: ", bad)
      local parts = top .. "/ranks-in-parts"
      succeed(command(data, "--skip-bad-images", "--out", parts, "--max-steps", 1), on_two_ranks)
      succeed({ name, "--resume", parts }, on_two_ranks)
      assert.same(runs.metrics(out), runs.metrics(parts))

      os.remove(tidied .. bad[1]:sub(#data + 1))
      if task.forget then task.forget(tidied) end
      succeed(command(tidied, "--skip-bad-images", "--evaluate", "--weights", out .. "/model.safetensors",
        "--out", top .. "/tidied"))
      local skipping, without = table.remove(runs.metrics(out, task.score)), runs.metrics(top .. "/tidied")[1]
      assert.same({ 1, nil }, { skipping.left_out, without.left_out })
      assert.near(without[task.score], skipping[task.score], 1e-5)
    end)
  end)
end

describe("a classifier's run", function()
  local function run(data, ...)
    return program.run(runs.with(presets.command("classify", 1), "data", data, "--out", scratch.folder(), ...))
  end

  local function dataset()
    local data = scratch.folder()
    require("classify.demo").write(data, { train = 1, val = 1 })
    return data
  end

  it("says when the list of classes may start with a title", function()
    local data = dataset()
    local names = table.concat(sys.list(data .. "/train"), "\n")
    local list = scratch.write(data .. "/classes.txt", "Our shapes\n" .. names)
    local _, out = run(data, "--classes", list, "--check-data")
    assert.matches("classes.txt, Our shapes, has no folder in .*; if it is a title, start it with #", out)
  end)

  it("does not go on when every image is bad", function()
    for split, problem in pairs { train = "there are too many bad images to skip", val = "none of the %d+ images" } do
      local data = dataset()
      for _, path in ipairs(train.images.find(data .. "/" .. split)) do scratch.write(path) end
      local status, _, err = run(data, "--skip-bad-images")
      assert.equal(1, status)
      assert.matches("^nnlua: " .. problem, err)
    end
  end)
end)

describe("what is blamed on a file", function()
  it("is only a mistake that names it, and never a lack of memory or a stop", function()
    local function blamed(...) return require "train.bad_files" {}:blamed(...) end
    assert.equal("b.png", blamed("cannot decode image 'b.png': it ends early", { "a.jpg", "", "b.png" }))
    assert.is_nil(blamed("cannot decode image 'a.jpg': out of memory", { "a.jpg" }))
    assert.is_nil(blamed("cannot load a.pt: interrupted!", { "a.pt" }))
    for _, path in ipairs { "out of memory/1-(a).png", "not enough memory", "interrupted!.png" } do
      local problem = ("cannot decode image '%s': it ends early"):format(path)
      assert.same({ path }, { blamed(problem, { path }), require("train.memory").explain(problem) })
    end
    assert.is_nil(blamed("the padding cannot be negative", { "a.jpg", "" }))
  end)
end)

it("stand-ins have a bad image's identity, and failing that all have the same other one", function()
  local labels = torch.LongTensor { 1, 3, 2, 3, 1, 2, 3 }
  for seed = 1, 3 do
    local candidates = stand_ins.alike(labels, 4, torch.Generator(seed))
    assert.same({ 3, 3, 3, 1, 1, 2, 2 }, labels:index(1, torch.LongTensor(candidates)):totable())
    table.sort(candidates)
    assert.same({ 1, 2, 3, 4, 5, 6, 7 }, candidates)
  end
end)
