-- The manual's commands at a tiny size: the settings that shrink each recipe, and stand-ins for the files they name.
local image = require "image"
local json = require "sys.json"
local lfs = require "lfs"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local tiny = {}

-- KEY VALUE pairs at the end of a command override all that is before them.
local RECIPES = {
  classify = {
    demo = "classify.demo", size = { train = 1, val = 1 }, config = "lr: 0.01",
    settings = "arch tiny pretrained none input_size 16 epochs 1 batch_size 7 workers 0",
  },
  reid_center = {
    demo = "reid.demo", size = { identities = 4, images = 4 }, config = "SOLVER: {BASE_LR: 0.01}",
    settings = "MODEL.NAME tiny MODEL.PRETRAIN_PATH none INPUT.SIZE_TRAIN '[32,16]' INPUT.SIZE_TEST '[32,16]' "
      .. "INPUT.PADDING 1 SOLVER.MAX_EPOCHS 1 SOLVER.IMS_PER_BATCH 4 DATALOADER.NUM_INSTANCE 2 global_batch 0 "
      .. "DATALOADER.NUM_WORKERS 0",
  },
  rcf_edges = {
    demo = "edges.demo", size = { train = 1, val = 1, test = 2, size = { 48, 48 } }, config = "lr: 0.01",
    settings = "backbone tiny pretrained none init calm input_size 48 crop 0 epochs 1 epoch_size 2 batch_size 1 "
      .. "thresholds 3 workers 0",
  },
  openpose = {
    demo = "pose.demo", size = { train = 2, val = 1 }, config = "lr: 0.001",
    settings = "stages 1 width 0.0625 vgg_path none insize 48 inference_img_size 48 max_epoch_train 1 "
      .. "max_epoch_train_NP 1 batch_size 1 workers 0",
  },
}

local store = scratch.folder()

-- A recipe's dataset, which is made when it is first wanted.
function tiny.data(name)
  local folder = store .. "/" .. name
  if not sys.isFolder(folder) then require(RECIPES[name].demo).write(folder, RECIPES[name].size) end
  return folder
end

-- The words that shrink a recipe, after any that are given.
function tiny.settings(name, words)
  words = words or {}
  for word in RECIPES[name].settings:gmatch "[^%s']+" do words[#words + 1] = word end
  return words
end

local function succeed(name, words)
  local status, _, errors = program.run { name, table.unpack(tiny.settings(name, words)) }
  assert(status == 0, errors)
end

-- The folder of a finished run on that.
local function trained(name)
  local folder = store .. "/run-" .. name
  if not sys.isFolder(folder) then succeed(name, { "--data", tiny.data(name), "--out", folder }) end
  return folder
end

local function copy(source, path)
  scratch.mkdir(sys.parent(path))
  assert(program.execute { "cp", "-r", source, path } == 0, "cannot copy " .. source)
end
tiny.copy = copy

function tiny.photo(path)
  scratch.mkdir(sys.parent(path))
  image.save(path, torch.rand(3, 48, 48))
end

local function photos(_, path)
  if image.isImageName(path) then return tiny.photo(path) end
  for _, name in ipairs { "/a.jpg", "/b.jpg" } do tiny.photo(path .. name) end
end

local function weights(name, path)
  local file = trained(name) .. "/model.safetensors"
  if path:find "%.safetensors$" then return copy(file, path) end
  if not path:find "%.%a+$" then return copy(trained(name), path) end
  local exported = store .. "/exported" .. (path:match "%.ckpt$" or ".pth")
  succeed(name, { "--weights", file, "--export", exported })
  copy(exported, path)
end

local function class_list(name, path) scratch.write(path, table.concat(sys.list(tiny.data(name) .. "/val"), "\n")) end

function tiny.results(name, path)
  if name == "rcf_edges" then return tiny.photo(path .. "/3001.png") end
  local keypoints = torch.range(1, 51):totable()
  scratch.write(path, json.encode { { image_id = 200001, category_id = 1, score = 1, keypoints = keypoints } })
end

-- For each flag that names an input, what makes one. The dataset is first, as others may lie within it.
local STAND_INS = {
  { "--data", function(name, path) copy(tiny.data(name), path) end },
  { "--ann", function(name, path) copy(tiny.data(name) .. "/annotations/person_keypoints_val2017.json", path) end },
  { "--classes", class_list },
  { "--config_file", function(name, path) scratch.write(path, RECIPES[name].config) end },
  { "--predict", photos },
  { "--gallery", photos },
  { "--score", tiny.results },
  { "--weights", weights },
  { "--resume", weights },
}

-- Makes the inputs that a recipe's arguments name, unless an earlier command has, and returns the arguments with the
-- tiny settings. Those of any other script stay as they are. The hub's cache is to be `folder`/cache.
function tiny.prepare(arguments, folder)
  local name
  for word in arguments:gmatch "[%w_]+" do name = name or RECIPES[word] and word end
  if not name then return arguments end
  for _, stand_in in ipairs(STAND_INS) do
    local given = arguments:match(stand_in[1]:gsub("%-", "%%-") .. " +(%S+)")
    local path = given and folder .. "/" .. given:gsub("^hf:(.*)", "cache/hub/%1/model.safetensors")
    if path and not lfs.attributes(path) then stand_in[2](name, path) end
  end
  local is_tuned = name == "classify" and arguments:find("--finetune", 1, true) -- which refuses random weights
  local start = is_tuned and " pretrained " .. program.quote(trained(name)) or ""
  return arguments .. " " .. RECIPES[name].settings .. start
end

return tiny
