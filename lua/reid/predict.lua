-- --predict: each image's feature, written as it is found; or with --gallery, its matches.
local Rows = require "reid.rows"
local features = require "reid.features"
local search = require "reid.search"
local train = require "train"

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
  if run.options.flags.gallery then return search(run, model) end
  local inputs, job = train.bulk.inputs(run), features.job(run, model, run.options.config.TEST.FEAT_NORM)
  local stem = train.results.freeStem(run:open() .. "/features", ".safetensors", ".json")
  local rows <close> = run.folder and Rows(stem .. ".safetensors", model.width)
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
