-- Trains each tiny recipe for an epoch on some images, and on ten times as many. It shows the processor time of listing
-- and of the epoch, and the resident memory at the epoch's end and at its peak. It fails if a time grows more than 15
-- times, or if memory grows by more than a list's entry for each image, or its peak by more than three.
--   nnlua tests/long/tenfold.lua [RECIPE...]
package.path = arg[0]:gsub("[^/]*$", "../../?.lua;") .. package.path
local json = require "sys.json"
local lfs = require "lfs"
local presets = require "tests.support.presets"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local tiny = require "tests.support.manual.tiny"
local torch = require "torch"
local train = require "train"

local MOST_TIMES = 15
local JITTER = 0.02 -- seconds, which is as long as a small listing
local PEAK_COPIES = 3 -- of a list that is being made: as it was read, and before and after it moves to grow

-- Runs before the recipe, and ends the run after its first epoch's last step.
local OBSERVER = [[
  local input, Run, seen = require "%s.input", require "train.loop", {}
  local training, updates, record = input.training, Run.updates, Run.record
  function input.training(run)
    local began, results = os.clock(), table.pack(training(run))
    seen.listing = os.clock() - began
    return table.unpack(results, 1, results.n)
  end
  function Run:updates()
    seen.began = os.clock()
    return updates(self)
  end
  function Run:record(fields)
    record(self, fields)
    if self.position < self.length then return end
    seen.epoch, seen.steps = os.clock() - seen.began, self.step
    local status = io.open("/proc/self/status"):read "a"
    seen.held, seen.peak = 1024 * status:match "VmRSS:%%s*(%%d+)", 1024 * status:match "VmHWM:%%s*(%%d+)"
    torch.save(%q, seen)
    os.exit(0)
  end]]

-- Gives each file another name, which differs before its ending.
local function link_twin(path, number)
  assert(lfs.link(path, (path:gsub("%.%w+$", "_" .. number .. "%0"))))
end

-- Adds twins of the images in a folder until there are `count`.
local function multiply(folder, count, also)
  local images = train.images.find(folder)
  for number = #images + 1, count do
    local path = images[number % #images + 1]
    link_twin(path, number)
    if also then link_twin(also(path), number) end
  end
end

-- Each image has two people.
local function multiply_people(data, count)
  local path = data .. "/annotations/person_keypoints_train2017.json"
  local file = json.decode(sys.read(path))
  local first, people = file.images[1], { file.annotations[1], file.annotations[2] }
  local source, images, annotations = data .. "/train2017/" .. first.file_name, {}, {}
  for id = 1, count do
    first.id, first.file_name = id, id .. ".jpg"
    assert(lfs.link(source, data .. "/train2017/" .. first.file_name))
    images[id] = json.encode(first)
    for _, person in ipairs(people) do
      person.id, person.image_id = #annotations + 1, id
      annotations[person.id] = json.encode(person)
    end
  end
  sys.replace(path, ('{"images":[%s],"annotations":[%s],"categories":%s}')
    :format(table.concat(images, ","), table.concat(annotations, ","), json.encode(file.categories)))
end

-- PNG labels, which are read each time. Those in MAT-files are kept, up to a fixed size.
local function multiply_edges(data, count)
  local function label_of(path) return (path:gsub("/images/(.*)jpg$", "/groundTruth/%1png")) end
  local label = label_of(train.images.find(data .. "/images/train")[1])
  local annotations = label:gsub("png$", "mat")
  require("image").save(label, require("edges.labels").grey(annotations))
  os.remove(annotations)
  multiply(data .. "/images/train", count, label_of)
end

-- `entry` is the most bytes that an image may cost.
local TASKS = {
  classify = {
    module = "classify", count = 20000, entry = 100, words = { "batch_size", 64, "workers", 1 },
    grow = function(data, count) multiply(data .. "/train", count) end,
  },
  reid_center = {
    module = "reid", count = 5000, entry = 500, words = { "DATALOADER.NUM_INSTANCE", 16, "SOLVER.IMS_PER_BATCH", 64,
      "DATALOADER.NUM_WORKERS", 1 },
    grow = function(data, count) multiply(data .. "/bounding_box_train", count) end,
  },
  rcf_edges = {
    module = "edges", count = 2000, entry = 1000, grow = multiply_edges,
    words = { "batch_size", 8, "epoch_size", 0, "input_size", 33, "train_on", "train", "workers", 1 },
  },
  openpose = {
    module = "pose", count = 2000, entry = 1500, words = { "batch_size", 8, "workers", 1 }, grow = multiply_people,
  },
}

local function measure(name, count)
  local task, top = TASKS[name], scratch.folder()
  tiny.copy(tiny.data(name), top .. "/data")
  task.grow(top .. "/data", count)
  local command = runs.with(presets.command(name, 1, 1), table.unpack(task.words))
  for i, word in ipairs(command) do command[i] = word == tiny.data(name) and top .. "/data" or word end
  local status, _, errors = program.run { "--threads", 1, "-e", OBSERVER:format(task.module, top .. "/seen"),
    table.unpack(runs.with(command, "--out", top .. "/run")) }
  assert(status == 0, errors)
  local seen = torch.load(top .. "/seen")
  print(("%s, %d images: listing %.3f s, an epoch of %d steps %.2f s, %.1f MB, peak %.1f MB")
    :format(name, count, seen.listing, seen.steps, seen.epoch, seen.held / 1e6, seen.peak / 1e6))
  scratch.remove(top)
  return seen
end

local is_linear = true
for _, name in ipairs(arg[1] and { table.unpack(arg) } or presets.NAMES) do
  local count = TASKS[name].count
  local small, large = measure(name, count), measure(name, 10 * count)
  local listing, epoch = large.listing / small.listing, large.epoch / small.epoch
  local held, peak = (large.held - small.held) / (9 * count), (large.peak - small.peak) / (9 * count)
  print(("%s: listing x %.1f, epoch x %.1f; %.0f bytes for each further image, and %.0f at the peak")
    :format(name, listing, epoch, held, peak))
  is_linear = is_linear and large.listing <= MOST_TIMES * (small.listing + JITTER) and epoch <= MOST_TIMES
    and math.max(held, peak / PEAK_COPIES) <= TASKS[name].entry
end
if not is_linear then error("something grows faster than the list", 0) end
