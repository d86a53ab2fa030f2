-- Lists of samples, the samplers that order them, and the loaders that turn them into batches.
local core = require "data.core"
local samplers = require "data.samplers"

return {
  List = core.List,
  isList = core.isList,
  SequentialSampler = samplers.SequentialSampler,
  ShuffleSampler = samplers.ShuffleSampler,
  IdentitySampler = samplers.IdentitySampler,
  ShareSampler = require("data.shares").ShareSampler,
  Loader = require "data.loader",
  SyntheticLoader = (require "data.synthetic"),
}
