local dataset = require "edges.dataset"
local listing = require "edges.listing"
local refusal = require "tests.support.refusal"
local refuse = require "data.refuse"
local scratch = require "tests.support.scratch"

local tree = scratch.tree

local function training_of(set, with_val) return listing.training(set, with_val, refuse) end

local function names(list)
  local found = {}
  for i, pair in ipairs(list) do found[i] = pair.name end
  return table.concat(found, " ")
end

local function refuses(text, ...) assert.matches(text, refusal(...), 1, true) end

describe("edge datasets", function()
  it("finds BSDS500 from the top of its archive, past the benchmark's samples", function()
    local data, files = "BSR/BSDS500/data/", { "BSR/bench/data/groundTruth/9.mat", "BSR/bench/data/images/9.jpg" }
    for split, id in pairs { train = 1, val = 2, test = 3 } do
      for _, file in ipairs { "images/%s/%d.jpg", "groundTruth/%s/%d.mat", "images/%s/Thumbs.db" } do
        files[#files + 1] = data .. file:format(split, id)
      end
    end
    local top = tree(table.unpack(files))
    local set = dataset.find(top .. "/")
    assert.equal(top .. "/BSR/BSDS500/data", set.folder)
    assert.same({ "1", "1 2" }, { names(training_of(set, false)), names(training_of(set, true)) })
    assert.same({ "test", "val" }, { dataset.scored(set, "auto"), dataset.scored(set, "val") })
    assert.equal("all", dataset.scored(dataset.find(top .. "/BSR/bench"), "test"))
    assert.equal(set.splits.val.labels, dataset.find(set.folder .. "/groundTruth", true).splits.val.labels)
    refuses("there is no dataset in", dataset.find, set.folder .. "/groundTruth")
  end)

  it("pairs a user's images and labels by name, in either nesting", function()
    local set = dataset.find(tree("train/images/a.b.JPG", "train/edges/a.b.PNG", "val/images/c.png", "val/edges/c.png"))
    local pair = { name = "a.b", image = set.folder .. "/train/images/a.b.JPG" }
    pair.label = set.folder .. "/train/edges/a.b.PNG"
    assert.same({ pair }, training_of(set, false))
    assert.equal("val", dataset.scored(set, "auto"))
    refuses("no truths for a test split", dataset.scored, set, "test")
  end)

  it("names what is missing or ambiguous", function()
    local function training(...) return training_of(dataset.find(tree(...)), false) end
    refuses("images/b.jpg has no label", training, "images/a.jpg", "images/b.jpg", "labels/a.png")
    refuses("a.png would share a label", training, "images/a.jpg", "images/a.png", "labels/a.png")
    refuses("there are no images in", training, "images/notes.txt", "labels/a.png")
    refuses("has no train split", training, "images/test/a.jpg", "labels/test/a.png")
    refuses("are both datasets", training, "one/labels/a.png", "two/labels/a.png")
  end)

  it("reads the original's lists, and names a bad line", function()
    local top = tree("HED-BSDS/train/1.jpg", "HED-BSDS/train/1.png", "HED-BSDS/test/7.jpg", "HED-BSDS/test/8.jpg")
    local list, good = top .. "/bsds_pascal_train_pair.lst", "HED-BSDS/train/1.jpg \tHED-BSDS/train/1.png"
    local function training(text)
      scratch.write(list, text)
      return training_of(dataset.find(top), false)
    end
    assert.equal("1 1", names(training(good .. "\r\n\n" .. good)))
    assert.equal("1 1", names(training(good .. "\r\t" .. good:gsub("\t", "") .. "\t")))
    assert.is_nil(dataset.scored(dataset.find(top), "auto"))
    refuses("pair.lst:3: expected an image's path and its label's", training, good .. "\n\nHED-BSDS/train/1.jpg\n")
    refuses("pair.lst:1: there is no file " .. top .. "/2.png", training, "HED-BSDS/train/1.jpg 2.png")
    refuses("lists no images", training, "\n")
    refuses("pair.lst:1: this is not UTF-8 text", training, "H\0E\0")
    refuses("is an archive; unpack it", dataset.find, tree "BSR_bsds500.tgz" .. "/BSR_bsds500.tgz")

    scratch.write(top .. "/my photos/a b.jpg")
    assert.equal("a b", names(training "\u{FEFF}my photos\\a b.jpg\t\tHED-BSDS/train/1.png\t"))
    refuses("pair.lst:1: there is no file", training, "1.jgp 1.pgn\n" .. good)

    scratch.write(top .. "/gt/7.mat")
    scratch.write(top .. "/HED-BSDS/test.lst", "test/7.jpg\n")
    assert.equal("7", names(listing.pairs(dataset.find(list).splits.test, refuse)))
  end)
end)
