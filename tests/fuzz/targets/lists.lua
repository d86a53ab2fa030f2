-- Lists that people write: class names, labels, pairs of images, and images with their ids.
local formats = require "reid.datasets.formats"
local labels = require "classify.labels"
local listing = require "edges.listing"
local mistake = require "nnlua.mistake"
local mutate = require "tests.fuzz.mutate"
local read_split = require "reid.datasets.splits"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local IMAGES = { "a.jpg", "b c.png", "one/d.jpg", "two/d.jpg", "é.JPEG", "1.jpg", "2.jpg" }

local target = {
  tokens = mutate.words [[a.jpg d.jpg one\d.jpg ./ ../ / \ .jpg .png _ label class ImageId filename n01440764 # , ; " ""
    % %s é 0.0 -1]],
}
for _, token in ipairs { " ", "\t", "\n", "\r", "\r\n", "\u{FEFF}", "\u{A0}", "\xFF\xFE", "\xFE\xFF", "\0\xD8" } do
  table.insert(target.tokens, token)
end

local listed -- the format of a dataset whose list is the input

function target.seeds(path)
  scratch.mkdir(sys.parent(path) .. "/train")
  for _, format in ipairs(formats) do
    if format.listed then listed = setmetatable({ splits = { train = path:match("[^/]*$") } }, { __index = format }) end
  end
  return {
    "# classes\nn01440764 tench, Tinca tinca\n\n\"name\"\ndog,,\n",
    "\u{FEFF}Validation\r\nImageId;size;Label\r\na;1;cat\r\n\"b c.png\";2;\"a \"\"dog\"\"\"\r\n;;\r\n",
    "a.jpg\tn01440764 1 2 3 4\none\\d.jpg\t7\n",
    "label\n1\n2\n3\n4\n5\n6\n7\n",
    "id,fold,label\n1,2,0\n2,2,1\n",
    "train/a b.jpg gt/a b.png\ntrain/é.jpg gt/é.png\n",
    "0000/0000_000_01_0303morning_0015_0.jpg 0\n0001/0001_002_15_0303noon_0015_0.jpg 1\n",
    "\xFF\xFE" .. ("a.jpg,1\r\nd,2\r\n"):gsub(".", "%0\0"),
  }
end

local function report(problem) assert(type(problem) == "string") end

local READERS = {
  function(path) labels.read(path, IMAGES, "val", report) end,
  function(path) listing.training({ list = path }, false, report) end,
  function(path) read_split(listed, sys.parent(path), "train", report) end,
  labels.readClasses,
}

-- Each reader has its turn, and one of them speaks for all.
function target.read(path)
  local speaker, refusal = sys.crc32(sys.read(path)) % #READERS + 1, nil
  for place, read in ipairs(READERS) do
    local accepted, problem = pcall(read, path)
    if not accepted and (place == speaker or not mistake.is(problem)) then refusal = problem end
    if refusal and not mistake.is(refusal) then break end
  end
  if refusal then error(refusal, 0) end
end

return target
