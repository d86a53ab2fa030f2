-- Every reader of lists, JSON or folders, on every form that people have those in: each gives the clean form's result,
-- or a message that names the cause.
local classify_dataset = require "classify.dataset"
local classify_labels = require "classify.labels"
local edges_dataset = require "edges.dataset"
local image = require "image"
local lfs = require "lfs"
local listing = require "edges.listing"
local maps = require "edges.maps"
local pose_dataset = require "pose.dataset"
local pose_score = require "pose.score"
local refusal = require "tests.support.refusal"
local refuse = require "data.refuse"
local reid_datasets = require "reid.datasets"
local samples = require "classify.samples"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local SILENT = { notice = function(_, format, ...) error(format:format(...)) end }

local function map(values, f)
  local results = {}
  for i, value in ipairs(values) do results[i] = f(value) end
  return results
end

local function below(top, path) return path:sub(#top + 2) end

local function recoded(text, unit)
  return (text:gsub(utf8.charpattern, function(character) return unit:pack(utf8.codepoint(character)) end))
end

local ENCODINGS = {
  ["plain UTF-8"] = function(text) return text end,
  ["CRLF"] = function(text) return (text:gsub("\n", "\r\n")) end,
  ["a byte-order mark"] = function(text) return "\u{FEFF}" .. text end,
  ["UTF-16 from Windows"] = function(text) return recoded("\u{FEFF}" .. text:gsub("\n", "\r\n"), "<I2") end,
  ["big-endian UTF-16"] = function(text) return recoded("\u{FEFF}" .. text, ">I2") end,
  ["blank lines"] = function(text) return "\n \n" .. text:gsub("\n", "\n\t\n\n") end,
  ["tabs around its lines"] = function(text) return "\t" .. text:gsub("\n", "\t\n\t") end,
  ["no last line break"] = function(text) return text:sub(1, -2) end,
}

local function joined(rows, separator, field)
  return table.concat(map(rows, function(row)
    return table.concat(map(row, field or tostring), separator) .. "\n"
  end))
end

local function headed(list) return { list.heading, table.unpack(list.rows) } end

local function quoted(field) return '"' .. field .. '"' end

-- Each writes a list as its text, unless it does not apply.
local LAYOUTS = {
  ["spaces"] = function(list) return joined(list.rows, " ") end,
  ["tabs"] = function(list) return joined(list.rows, "\t") end,
  ["commas"] = function(list) return joined(list.rows, ", ") end,
  ["semicolons and empty cells"] = function(list) return joined(list.rows, ";"):gsub("\n", ";;\n;;;\n") end,
  ["quotes"] = function(list) return joined(list.rows, ",", quoted) end,
  ["quotes and spaces"] = function(list) return joined(list.rows, " ", quoted) end,
  ["comments"] = function(list) return "# ours\n" .. joined(list.rows, " "):gsub("\n", "\n #old.jpg 1\n") end,
  ["backslashes"] = function(list) return joined(list.rows, " "):gsub("/", "\\") end,
  ["a heading"] = function(list) return list.heading and joined(headed(list), ",") end,
  ["a title"] = function(list) return list.heading and "Données of 2024\n\n" .. joined(headed(list), ";") end,
  ["its columns swapped under a heading"] = function(list)
    return list.rows[1][2] and joined(map(headed(list), function(row) return { row[2], row[1] } end), ",")
  end,
  ["more columns under a heading"] = function(list)
    return list.rows[1][2] and joined(map(headed(list), function(row) return { "", row[1], "note", row[2] } end), ";")
  end,
  ["numbers as numpy writes them"] = function(list)
    return list.has_numbers and joined(list.rows, " ", function(x) return tonumber(x) and ("%.18e"):format(x) or x end)
  end,
}

local function listed_labels(top, set)
  return map(set.rows, function(row) return { below(top, samples.path(set, row)), row.label - 1 } end)
end

-- `read` gives `rows` back, from the list in `file` beside `files`.
local LISTS = {
  ["classification's labels"] = {
    files = { "val/a b/é 1.JPG", "val/c/2.jpg.jpg" },
    file = "val.txt",
    heading = { "File name", "Label" },
    rows = { { "a b/é 1.JPG", 1 }, { "c/2.jpg.jpg", 0 } },
    has_numbers = true,
    read = function(top, file)
      return listed_labels(top .. "/val", classify_dataset.fromLabels(top .. "/val", file, 2, SILENT, refuse))
    end,
  },
  ["classification's classes"] = {
    files = {},
    file = "classes.txt",
    rows = { { "café au lait" }, { "yes" }, { "True" }, { "1e-4" } },
    read = function(_, file) return map(classify_labels.readClasses(file), function(name) return { name } end) end,
  },
  ["MSMT17's list"] = {
    files = { "train/a b/é_0_01_x.JPG", "train/c/1_0_02_x.jpg.jpg" },
    file = "list_train.txt",
    heading = { "path", "pid" },
    rows = { { "a b/é_0_01_x.JPG", 1 }, { "c/1_0_02_x.jpg.jpg", 0 } },
    has_numbers = true,
    read = function(top)
      local list = reid_datasets.split("msmt17", top, "train", refuse)
      return map(list, function(row) return { below(top .. "/train", row.path), row.id } end)
    end,
  },
  ["the edge pairs' list"] = {
    files = { "a b/é 1.JPG", "a b/é 1.PNG", "c/2.jpg.jpg", "c/2.mat" },
    file = "train_pair.lst",
    heading = { "image", "ground truth" },
    rows = { { "a b/é 1.JPG", "a b/é 1.PNG" }, { "c/2.jpg.jpg", "c/2.mat" } },
    read = function(top)
      local list = listing.training(edges_dataset.find(top), false, refuse)
      return map(list, function(pair) return { below(top, pair.image), below(top, pair.label) } end)
    end,
  },
  ["the edge test list"] = {
    files = { "train_pair.lst", "a b/é 1.JPG", "gt/é 1.PNG", "c/2.jpg.jpg", "gt/2.jpg.mat" },
    file = "test.lst",
    heading = { "image" },
    rows = { { "a b/é 1.JPG" }, { "c/2.jpg.jpg" } },
    read = function(top)
      local list = listing.pairs(edges_dataset.find(top).splits.test, refuse)
      return map(list, function(pair) return { below(top, pair.image) } end)
    end,
  },
}

for name, list in pairs(LISTS) do
  describe(name, function()
    local top = scratch.tree(table.unpack(list.files))
    local function read(text) return list.read(top, scratch.write(top .. "/" .. list.file, text)) end

    for layout, lay_out in pairs(LAYOUTS) do
      local text = lay_out(list)
      if text then
        it("may have " .. layout .. ", in any encoding", function()
          for encoding, encode in pairs(ENCODINGS) do assert.same(list.rows, read(encode(text)), encoding) end
        end)
      end
    end

    it("is not guessed at in Latin-1, or in UTF-16 without a mark", function()
      for _, unit in ipairs { "B", "<I2" } do
        assert.matches(list.file .. ":1: this is not UTF-8", refusal(read, recoded(LAYOUTS.tabs(list), unit)), 1, true)
      end
    end)
  end)
end

describe("pose estimation's JSON", function()
  local ANNOTATIONS = [[
{"images": [{"id": 7, "file_name": "a b\\é 1.PNG", "width": 8e1, "height": 60.0}],
 "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "iscrowd": false, "keypoints": [9, 8, 2, 5E+1, 50, 2]}],
 "categories": [{"id": 1, "keypoints": ["tête", "tail"]}]}
]]
  local RESULTS = '[{"image_id": 7, "category_id": 1,\n"score": 1e-4, "keypoints": [9, 8, 2, 50, 50, 2]}]\n'
  local top = scratch.folder()
  local truths, path = scratch.write(top .. "/truths.json", ANNOTATIONS), top .. "/file.json"
  image.save(scratch.mkdir(top .. "/a b") .. "/é 1.PNG", torch.ByteTensor(3, 60, 80):zero())

  local function annotations(text)
    local set = pose_dataset.load { annotations = scratch.write(path, text), images = top }
    local sample = set.samples[1]
    return { below(top, sample.path), set.skeleton.keypoints, pose_dataset.people(sample, set.skeleton):totable() }
  end
  local function results(text) return pose_score.files(scratch.write(path, text), truths).ap end

  for encoding, encode in pairs(ENCODINGS) do
    it("may have " .. encoding, function()
      local expected = { "a b/é 1.PNG", { "tête", "tail" }, { { { 9, 8, 1 }, { 50, 50, 1 } } } }
      assert.same(expected, annotations(encode(ANNOTATIONS)))
      assert.near(1, results(encode(RESULTS)), 1e-9)
    end)
  end

  it("is refused with the cause, where it is not JSON", function()
    for written, cause in pairs {
      ['// ours\n"category_id": 1'] = "JSON has no comments",
      ['# ours\n"category_id": 1'] = "JSON has no comments",
      ['"category_id": /* ours */ 1'] = "JSON has no comments",
      ['"category_id": 1, "seen": True'] = "JSON's only words are true, false and null",
      ['"category_id": 1, "seen": yes'] = "JSON's only words",
      ['"category_id": NaN'] = "JSON's only words",
      ["'category_id': 1"] = "JSON's text is in double quotes",
      ['"category_id": [1,\n]'] = "JSON has no comma after the last item",
      ['"category_id": 1, "path": "val\\a.jpg"'] = "a path's backslashes must be doubled",
      ['"category_id": "1"'] = "`category_id` is no",
    } do
      for read, text in pairs { [annotations] = ANNOTATIONS, [results] = RESULTS } do
        assert.matches("file.json.*" .. cause, refusal(read, (text:gsub('"category_id": 1', written))))
      end
    end
  end)
end)

local function paths_of(top, list, field) return map(list, function(row) return below(top, row[field]) end) end

-- `read` gives the paths of `found`, from a folder that also holds `others`.
local FOLDERS = {
  ["folders of classes"] = {
    found = { "train/café au lait/1.JPG", "train/café au lait/2.jpg.jpg", "train/val/é 1.Png" },
    others = { "val/val/1.jpg" },
    read = function(top)
      local folder = classify_dataset.find(top) .. "/train"
      local set = classify_dataset.fromFolders(folder, train.photos.folders(folder, refuse), SILENT, refuse)
      return map(listed_labels(top, set), function(row) return row[1] end)
    end,
  },
  ["a flat folder with labels"] = {
    found = { "val/1.JPG", "val/2.jpg.jpg", "val/é 1.Png" },
    read = function(top)
      local file = scratch.write(scratch.folder() .. "/val.txt", "0\n1\n0\n") -- one more image would shift these
      local set = classify_dataset.fromLabels(top .. "/val", file, 2, SILENT, refuse)
      return map(listed_labels(top, set), function(row) return row[1] end)
    end,
  },
  ["folders of people"] = {
    found = { "Zoë B/1.JPG", "Zoë B/front door/2.jpg.jpg", "ann/1.Png" },
    read = function(top)
      return paths_of(top, train.photos.list({ log = SILENT, bad_files = { report = refuse } }, top), "path")
    end,
  },
  ["Market-1501"] = {
    found = { "Market é/query/0001_c1s1_1_00.JPG", "Market é/query/1488_c1s6_023021_00.jpg.jpg" },
    others = { "Market é/bounding_box_train/0002_c1s1_1_00.jpg", "Market é/bounding_box_test/0001_c2s1_1_00.jpg" },
    read = function(top) return paths_of(top, reid_datasets.load(reid_datasets.detect(top), top).query, "path") end,
  },
  ["folders of images and edges"] = {
    found = { "my é/images/2.jpg.jpg", "my é/images/é 1.JPG", "my é/labels/2.jpg.MAT", "my é/labels/é 1.PNG" },
    read = function(top)
      local list = listing.training(edges_dataset.find(top), false, refuse)
      return table.move(paths_of(top, list, "label"), 1, #list, #list + 1, paths_of(top, list, "image"))
    end,
  },
  ["a folder of edge maps"] = {
    found = { "maps/2.MAT", "maps/é 1.PNG" },
    read = function(top)
      local found = {}
      for _, path in pairs(maps.find(top .. "/maps")) do found[#found + 1] = below(top, path) end
      table.sort(found)
      return found
    end,
  },
  ["COCO's folder"] = {
    found = { "my é/annotations/person_keypoints_val2017.json" },
    read = function(top) return { below(top, assert(pose_dataset.find(top, "val")).annotations) } end,
  },
  ["a folder to predict on"] = {
    found = { "1.JPG", "a b/2.jpg.jpg", "a b/é 1.Png" },
    others = { "runs/earlier/log.txt", "runs/earlier/metrics.jsonl", "runs/earlier/edges/soft/1.png" },
    read = function(top) return map(train.images.find(top), function(path) return below(top, path) end) end,
  },
}

-- Moves something out of the dataset, and leaves a link to it.
local function link_away(path)
  local place = scratch.folder() .. "/moved"
  assert(os.rename(path, place) and lfs.link(place, path, true))
end

-- Writes a file in each folder on the way to `path`, named after the rest of the way.
local function put_at_each_level(top, path, name_of)
  for start in path:gmatch "()[^/]+" do
    scratch.write(top .. "/" .. path:sub(1, start - 1) .. name_of(path:sub(start)))
  end
end

-- Each is done for every file of a dataset.
local MESSES = {
  ["Thumbs.db and .DS_Store"] = function(top, path)
    put_at_each_level(top, path, function() return "Thumbs.db" end)
    put_at_each_level(top, path, function() return ".DS_Store" end)
  end,
  ["a Mac's ._ files"] = function(top, path)
    put_at_each_level(top, path, function(rest) return "._" .. rest:match "[^/]+" end)
  end,
  ["a copy in __MACOSX"] = function(top, path)
    put_at_each_level(top, path, function(rest) return "__MACOSX/" .. rest end)
  end,
  ["links to its files"] = function(top, path) link_away(top .. "/" .. path) end,
  ["links to its folders"] = function(top, path)
    local folder = sys.parent(top .. "/" .. path)
    if folder ~= top and lfs.symlinkattributes(folder, "mode") ~= "link" then link_away(folder) end
  end,
  ["links that lead in a circle"] = function(top, path)
    lfs.link("..", sys.parent(top .. "/" .. path) .. "/up", true)
  end,
}

for name, folder in pairs(FOLDERS) do
  describe(name, function()
    local files = { table.unpack(folder.others or {}) }
    table.move(folder.found, 1, #folder.found, #files + 1, files)
    for mess, make in pairs(MESSES) do
      it("may have " .. mess .. ", and any spelling of names and endings", function()
        local top = scratch.tree(table.unpack(files))
        for _, path in ipairs(files) do make(top, path) end
        assert.same(folder.found, folder.read(top))
      end)
    end
  end)
end
