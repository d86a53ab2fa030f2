-- What recipes share: options, the run folder, logs, meters, checkpoints and weights.
return {
  options = require "train.options",
  Run = require "train.run",
  Meter = require "train.meter",
  Meters = require "train.meters",
  Progress = require "train.progress",
  adopt = require "train.adopt",
  batches = require "train.batches",
  bulk = require "train.bulk",
  finetune = require "train.finetune",
  images = require "train.images",
  photos = require "train.photos",
  results = require "train.results",
  weights = require "train.weights",
}
