-- Lists of samples, the samplers that order them, and the loaders that turn them into batches.
local core = require "data.core"
local samplers = require "data.samplers"
local walk = require "data.walk"

return {
  List = core.List,
  gatherList = core.gatherList,
  isList = core.isList,
  without = require "data.without",
  entries = core.entries,
  folders = walk.folders,
  walk = walk.files,
  SequentialSampler = samplers.SequentialSampler,
  ShuffleSampler = samplers.ShuffleSampler,
  IdentitySampler = samplers.IdentitySampler,
  ShareSampler = require("data.shares").ShareSampler,
  Loader = require "data.loader",
  SyntheticLoader = (require "data.synthetic"),
}
