local dataset = require "classify.dataset"
local labels = require "classify.labels"
local lfs = require "lfs"
local photos = require "train.photos"
local refusal = require "tests.support.refusal"
local refuse = require "data.refuse"
local samples = require "classify.samples"
local scratch = require "tests.support.scratch"

local notices
local log = { notice = function(_, format, ...) notices[#notices + 1] = format:format(...) end }

local function from_folders(top, classes) return dataset.fromFolders(top, classes, log, refuse) end

local tree = scratch.tree

-- Each sample as "path label", with the path below `top`.
local function listed(set, top)
  local lines = {}
  for i, row in ipairs(set.rows) do lines[i] = samples.path(set, row):sub(#top + 2) .. " " .. row.label end
  return lines
end

describe("a folder of classes", function()
  before_each(function() notices = {} end)

  it("is listed by class, folder and name, by bytes and without hidden entries", function()
    local top = tree("a/z.JPEG", "a/b/1.webp", "a/b.x/2.TIF", "a/b/c/3.pgm", "a/notes.txt", "a/._z.JPEG",
      "Z/x.jpg/1.png", ".ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "empty/.keep", "stray.png")
    assert(lfs.link(top .. "/a", top .. "/a/b/loop", true))
    local classes = photos.folders(top, refuse)
    assert.same({ "Z", "a", "empty" }, classes)
    assert.same({ "Z/x.jpg/1.png 1", "a/z.JPEG 2", "a/b/1.webp 2", "a/b.x/2.TIF 2", "a/b/c/3.pgm 2" },
      listed(from_folders(top, classes), top))
    assert.same({ "There are no images in " .. top .. "/empty",
      "Passing over a file without an image's ending: " .. top .. "/a/notes.txt",
      ("Leaving out the images in %s that are in none of its folders: 1, such as %s/stray.png"):format(top, top),
    }, notices)
  end)

  it("leaves out what other systems keep there", function()
    local top = tree("cat/1.png", "cat/Thumbs.db", "cat/desktop.ini", "cat/.DS_Store", "cat/@eaDir/1.png/THUMB.jpg",
      "$RECYCLE.BIN/1.png", "lost+found/1.png", "System Volume Information/x", "café au lait/é 1.JPG.jpg")
    assert.same({ "café au lait/é 1.JPG.jpg 1", "cat/1.png 2" }, listed(from_folders(top, photos.folders(top)), top))
    assert.same({}, notices)
  end)

  it("follows links, but not up to the other classes", function()
    local top, elsewhere = tree("a/1.png", "b/2.png"), tree("3.png", "in/4.png")
    for link, target in pairs {
      ["a/up"] = "..", ["a/root"] = "/", ["a/5.png"] = elsewhere .. "/3.png", all = ".", c = elsewhere .. "/in",
      ["b/back"] = top, ["b/gone.png"] = "nowhere",
    } do
      assert(lfs.link(target, top .. "/" .. link, true))
    end
    assert(lfs.link(top, elsewhere .. "/in/back", true))
    assert.same({ "a/1.png 1", "a/5.png 1", "b/2.png 2", "b/gone.png 2", "c/4.png 3" },
      listed(from_folders(top, photos.folders(top)), top))
  end)

  it("does not lose a class whose link is broken", function()
    local top = tree("a/1.png", "c/1.png")
    assert(lfs.link("unmounted", top .. "/b", true))
    assert.equal("the link " .. top .. "/b leads nowhere", refusal(from_folders, top, { "a", "c" }))
  end)

  it("may have a class that is named like a split", function()
    assert.is_nil(dataset.find(tree("ann/1.png", "val/1.png")))
    assert.is_nil(dataset.find(tree("car/1.png", "train/1.png", "val/1.png", "test/1.png")))
    for _, top in ipairs {
      tree("val/1.png", "test/1.png"), tree("val/1.png", "samples/1.png", "val.txt"), tree("val/a/1.png", "x/1.png"),
    } do
      assert.equal(top, dataset.find(top))
    end
  end)

  it("takes its labels from the one list, and refuses a class outside it", function()
    local top = tree("cat/1.png", "fox/1.png")
    assert.same({ "cat/1.png 1", "fox/1.png 3" }, listed(from_folders(top, { "cat", "dog", "fox" }), top))
    assert.matches("/fox is not one of the model's 2 classes", refusal(from_folders, top, { "cat", "dog" }))
    assert.matches("no images in .* must end in jpg", refusal(from_folders, tree "cat/1.gif", { "cat" }))
  end)

  it("passes over what earlier runs wrote, as training does", function()
    local top = tree("cat/1.png", "runs/one/log.txt", "runs/one/metrics.jsonl", "runs/one/small-copies/1.jpg")
    assert.same({ "cat/1.png 1" }, listed(from_folders(top, { "cat" }), top))
  end)

  it("is found from its parent, unless that holds two", function()
    local top = tree("pets/train/cat/1.png", "notes/1.txt")
    assert.same({ top .. "/pets", top .. "/pets" }, { dataset.find(top .. "/"), dataset.find(top .. "/pets") })
    scratch.write(top .. "/cars/val/1.png")
    assert.matches("cars and .*pets are both datasets", refusal(dataset.find, top))
  end)
end)

describe("a file of labels", function()
  local top, CLASSES = tree("v_1.JPEG", "v_2.JPEG"), { "n01", "n02", "sea, lion" }

  local function read(text, classes)
    notices = {}
    local file = scratch.write(top .. "/labels", text)
    local set, names = dataset.fromLabels(top, file, classes or CLASSES, log, refuse)
    return set.rows:column("label"):totable(), names
  end

  for form, text in pairs {
    ["numbers from 0"] = "v_2.JPEG 0\nv_1.JPEG 1\n",
    ["names in the images' order"] = "n02\nn01",
    ["Kaggle's solutions"] = "ImageId,PredictionString\nv_2,n01 85 1 499 272 n01 1 2 3 4 \nv_1,n02 1 1 9 9\n",
    ["Tiny ImageNet's annotations"] = "v_1.JPEG\tn02\t0\t32\t44\t62\nv_2.JPEG\tn01\t0\t3\t4\t6\n",
    ["a spreadsheet's CSV"] = '\u{FEFF}"file","label"\r\n"val/v_1.JPEG", "n02"\r\n\r\nval\\v_2.JPEG,n01\r\n',
    ["an old Mac's lines and empty rows"] = "v_1.JPEG;1\r;\rv_2.JPEG;0\r",
    ["other numbers before the label"] = "filename,width,class\nv_1.JPEG,0,1\nv_2.JPEG,2,0\n",
    ["pandas's index"] = "\tFile Name\tlabel\n0\tv_1.JPEG\tn02\n1\tv_2.JPEG\tn01\n",
    ["comments, a title and a heading"] = "sep=;\nLabels of 2024;;\n# by Zoë\n\nfile;label;\n"
      .. "v_1.JPEG;n02\n#v_1.JPEG;n01\nv_2.JPEG;n01",
    ["a title above names without endings"] = "Our labels\nid,class\nv_1,n02\nv_2,n01",
    ["a heading above labels in order"] = "label\nn02\nn01\n",
    ["numbers that pandas made floats"] = "0,./v_1.JPEG,1.0\n1,./v_2.JPEG,0.0",
    ["UTF-16"] = "\xFF\xFE" .. ("v_1.JPEG\tn02\r\nv_2.JPEG\tn01\r\n"):gsub(".", "%0\0"),
    ["the label first, without a heading"] = "n02,v_1.JPEG\nn01,v_2.JPEG",
    ["the label first"] = "label,id\nn02,v_1\nn01,v_2\n",
  } do
    it("may hold " .. form, function() assert.same({ 2, 1 }, (read(text))) end)
  end

  it("keeps a name whole, and prefers names to numbers", function()
    assert.same({ 3, 1 }, (read 'v_1.JPEG,"sea, lion"\nv_2.JPEG,n01'))
    assert.same({ 3, 1 }, (read "v_1.JPEG sea, lion\nv_2.JPEG n01"))
    assert.same({ 3, 2 }, (read("v_1.JPEG 2\nv_2.JPEG 10", { "1", "10", "2" })))
  end)

  it("names the classes of weights that have none", function()
    assert.same({ { 3, 1 }, { "0", "1", "2", "3" } }, { read("v_1 2\nv_2 0", 4) })
    assert.same({ { 2, 1 }, { "cat", "dog" } }, { read("v_1 dog\nv_2 cat", 4) })
  end)

  it("does not take pandas' index for the images' names", function()
    assert.same({ 3, 1 }, (read ",id,label\n0,v_1,2\n1,v_2,0"))
    assert.same({ 3, 1 }, (read ",label,id\n0,2,v_1\n1,0,v_2"))
  end)

  it("asks which column names the images, if they are numbers and two columns could", function()
    local numbered = tree("1.jpg", "2.jpg", "3.jpg")
    local function read_numbered(text)
      local file = scratch.write(numbered .. "/labels", text)
      return dataset.fromLabels(numbered, file, 4, log, refuse).rows:column("label"):totable()
    end
    local THREE, TWO = "\n1,2,0\n2,3,1\n3,1,2", "\n1,2\n2,3\n3,1"
    for _, text in ipairs { "row,id,label" .. THREE, "breed,id" .. TWO } do
      assert.matches("labels: which of the columns names the images", refusal(read_numbered, text))
    end
    assert.same({ 3, 1, 2 }, read_numbered("row,image,label" .. THREE))
    assert.same({ 4, 2, 3 }, read_numbered("breed,image" .. TWO))
    assert.same({ 3, 4, 2 }, read_numbered(TWO))
    assert.same({ 1, 2, 3 }, read_numbered "id,fold,label\n1,2,0\n2,2,1\n3,1,2")
    assert.same({ 1, 2, 3 }, read_numbered "row,id,label\n1,1,0\n2,2,1\n3,3,2")
  end)

  it("says which images it leaves out", function()
    assert.same({ 2 }, (read "v_1.JPEG n02"))
    assert.matches("^1 images have no label .* such as v_2.JPEG", notices[1])
  end)

  it("is refused by line", function()
    for text, problem in pairs {
      ["v_1.JPEG 0\nv_2.JPEG 3"] = "labels:2: the label 3 is neither .* from 0 to 2",
      ["v_1.JPEG n09"] = "labels:1: the label n09",
      ["v_1.JPEG 0\n\nv_3.JPEG 1"] = "labels:3: there is no image v_3.JPEG",
      ["v_3.JPEG 0\nv_1.JPEG 1"] = "labels:1: there is no image v_3.JPEG",
      ["v_1.JPEG 0\nv_1 1"] = "labels:2: v_1 already has a label",
      ["v_1.JPEG,0\nv_2.JPEG"] = "labels:2: expected an image and its label",
      ["n01\nn02\nn01"] = "3 labels without names, for the 2 images",
      ["id,label\nv_3,0\nv_1,1"] = "labels:2: there is no image v_3",
      ["v_1.JPGE 0\nv_2.JPEG 1"] = "labels:1: there is no image v_1.JPGE",
      ["v_é.JPEG 0"] = "there is no image v_é.JPEG %(if it seems to be there, its accents",
      ["filename,n01,n02\nv_1.JPEG,1,0\nv_2.JPEG,0,1"] = "labels: which of the columns",
      ["v_1.JPEG,1,0\nv_2.JPEG,0,1"] = "labels: which of the columns",
      ["# filename,id,label\nv_1.JPEG,0,2\nv_2.JPEG,1,0"] = "labels: which of the columns",
      ["v_1.JPEG 0\nv_2.JPEG caf\xE9"] = "labels:2: this is not UTF%-8 text",
      ["\n"] = "is empty",
    } do
      assert.matches(problem, refusal(read, text))
    end
  end)

  it("of classes gives ImageNet's ids as names", function()
    local classes = labels.readClasses(scratch.write(top .. "/classes", "n01440764 tench, Tinca tinca\r\nsea lion\n"))
    assert.same({ "n01440764", "sea lion", titles = { "n01440764 tench, Tinca tinca", "sea lion" } }, classes)
  end)

  it("of classes may come from a spreadsheet, but a heading is not guessed at", function()
    local function classes(text) return { table.unpack(labels.readClasses(scratch.write(top .. "/classes", text))) } end
    assert.same({ "label", 'a "b", c', "é" }, classes '# ours\n"label";;\n;;\n"a ""b"", c"\n é ;\n')
    assert.matches("classes:1: is Class name a heading or a class", refusal(classes, "Class name\ncat"))
  end)
end)
