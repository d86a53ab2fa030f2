-- What recipes share: options, the run folder, logs, meters, checkpoints and weights.
return {
  options = require "train.options",
  Run = require "train.run",
  Meter = require "train.meter",
  Progress = require "train.progress",
  adopt = require "train.adopt",
  images = require "train.images",
  weights = require "train.weights",
}
