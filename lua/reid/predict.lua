-- --predict: each image's feature, written as it is found.
local core = require "sys.core"
local features = require "reid.features"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local train = require "train"

local HEADER_BYTES = 248

---@class reid.Rows a safetensors file whose one tensor, `features`, grows by a row at a time
---@field path string
---@field file file*
---@field width integer
---@field count integer
local Rows = {}
Rows.__index = Rows

---The header is padded to one length, so that it can be written again once the rows are counted.
function Rows:writeHeader()
  local entry = { dtype = "F32", shape = { self.count, self.width }, data_offsets = { 0, 4 * self.count * self.width } }
  local header = json.encode { __metadata__ = { format = "pt" }, features = entry }
  self.file:seek("set")
  sys.append(self.file, self.path, string.pack("<I8", HEADER_BYTES) .. header .. (" "):rep(HEADER_BYTES - #header))
end

---@param row torch.Tensor
function Rows:add(row)
  local written, reason = core.writeTensor(self.file, row)
  if not written then mistake.raise("cannot write %s: %s", self.path, reason) end
  self.count = self.count + 1
end

function Rows:__close()
  local _ <close> = self.file
  self:writeHeader()
end

---@param path string
---@param width integer
---@return reid.Rows
local function open_rows(path, width)
  local rows = setmetatable({ path = path, file = sys.open(path, "wb"), width = width, count = 0 }, Rows)
  rows:writeHeader()
  return rows
end

---@param width integer
---@return train.Table
local function feature_table(width)
  local columns = {}
  for i = 1, width do columns[i] = "feature_" .. i end
  return { columns = columns, rows = function(record) return { record.feature } end }
end

---Writes features.safetensors, with a row for each image, and features.json, with each row's path.
---@param run train.Run
---@param model reid.Baseline
return function(run, model)
  local inputs, job = train.bulk.inputs(run), features.job(run, model, run.options.config.TEST.FEAT_NORM)
  local stem = train.results.freeStem(run:open() .. "/features", ".safetensors", ".json")
  local rows <close> = run.folder and open_rows(stem .. ".safetensors", model.width)
  local paths <close> = run.folder and train.results.list(stem .. ".json", "paths")
  job.table = feature_table(model.width)
  function job.deliver(record)
    assert(rows):add(record.feature)
    assert(paths):add(record.path)
    record.feature = run.options.flags.results and record.feature:totable()
  end
  local count = train.bulk.predict(run, inputs, job)
  run.log:info("Wrote %d x %d features to %s.safetensors, and their paths to %s.json", count, model.width, stem, stem)
end
