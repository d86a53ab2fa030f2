-- Image classification with MobileNetV1, a torchvision model or your own. See docs/classify.md.
--
--   nnlua recipes/classify.lua                                    a demo on generated images
--   nnlua recipes/classify.lua --data imagenet                    train, checkpoint and validate
--   nnlua recipes/classify.lua --finetune --data photos           your own, in a folder for each class
--   mpiexec -n 4 nnlua recipes/classify.lua --data ...            the same, data-parallel
--   nnlua recipes/classify.lua --help                             every flag and key
local Loss = require "classify.loss"
local architecture = require "classify.architecture"
local evaluation = require "classify.evaluation"
local input = require "classify.input"
local mixup = require "classify.mixup"
local network = require "classify.network"
local optim = require "optim"
local original = require "classify.original"
local pictures = require "classify.pictures"
local predict = require "classify.predict"
local score = require "classify.score"
local solver = require "classify.solver"
local torch = require "torch"
local train = require "train"

local options = train.options(require "classify.settings", arg)
local cfg, flags = options.config, options.flags
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

if flags.check_data then
  input.check(run)
  return run:finish()
end

-- Using trained weights takes no loss, optimizer or training images.
if not options.training then
  local model, outputs = network.trained(run)
  local classes = input.knownClasses(run, outputs)
  model:autocast(cfg.amp)
  if flags.evaluate then evaluation.network(run, model, input.scored(run, classes, outputs)) end
  if flags.export then network.export(run, model, classes) end
  if flags.predict then predict(run, model, classes, outputs) end
  return run:finish()
end

-- Batches of images and labels. The folders in train name the classes, for validation too.
local loader, scored, classes = input.training(run)
if flags.preview then return run:preview(loader, pictures.preview(cfg, classes)) end

-- The network gives logits, and in training those of any side heads. Nothing needs the gradient of the images.
local model, outputs = network.fresh(run, classes)
model.gradInput = nil

local criterion = Loss(cfg.label_smoothing, architecture.describe(cfg).aux_weights)
local optimizer, schedule = solver.optimizer(model, cfg), solver.schedule(cfg)
local average = cfg.ema > 0 and optim.Average(model, cfg.ema) or nil
local meters, image_seconds = score.meters(), train.Meter()

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
local parts = { model = model, loader = loader, criterion = criterion, optimizer = optimizer, meters = meters }
parts.ema = average
run:start(parts, classes)
if options.adopted then original.resume(run) end
if options.checkpoint then original.logResumed(run) end
if not (options.adopted or options.checkpoint) then run:skipEpochs(cfg.start_epoch) end

---One update of the network.
---@param batches fun(): torch.Tensor, torch.Tensor this rank's images and labels: one batch, or --accumulate of them
---@return table<string, number> means the loss, and the shares of labels that were first and among the first five
local function step(batches)
  local share = cfg.mixup > 0 and mixup.share(cfg.mixup, torch.Generator(cfg.seed, -run.epoch, run.position))
  model:zeroGradParameters()
  for images, labels in batches do
    local target = labels
    if share then images, target = mixup.apply(images, labels, outputs, share) end
    local output = model:forward(images)
    local top1, top5 = score.hits(score.logits(output, images:size(1), outputs), labels)
    local loss = criterion:forward(output, target)
    model:backward(images, criterion:backward(output, target, run.loss_scale))
    run:measure { loss = loss, accuracy = top1:mean(), accuracy5 = top5:mean() }
  end
  local means = run:reduce()
  local updated = run:update(optimizer)
  if updated and average then average:update() end
  return means
end

---The original's line, which counts epochs and batches from 0.
local function log_step()
  local seconds, waits = run.seconds, run.waits
  run.log:info("Epoch: [%d][%d/%d]\tFPS = %.2f\tTime %.3f (%.3f)\tData %.3f (%.3f)\t%s",
    run.epoch - 1, run.position - 1, run.length, run.samples / seconds.latest,
    seconds.latest, seconds.mean, waits.latest, waits.mean, score.summary(meters))
end

---The original's line: images a second, without the first two steps if there are more.
local function log_epoch() run.log:info("FPS = %.2f\t", 1 / image_seconds.mean) end

---Trains on what is left of an epoch.
local function train_epoch()
  model:training()
  if cfg.freeze_bn then train.finetune.freezeStatistics(model) end
  for batches in run:updates() do
    optimizer:setRateFactor(schedule(run.epoch - 1 + (run.position - 1) / run.length))
    meters:add(step(batches), run.samples)
    run:record { lr = optimizer:rate(1) }
    if (run.position - 1) % cfg.print_freq == 0 then log_step() end
    if run.seconds.count == 1 or run.seconds.count == 3 then image_seconds:reset() end
    image_seconds:add(run.seconds.latest / run.samples, run.samples)
  end
end

for epoch in run:epochs(cfg.epochs) do
  train_epoch()
  if run.paused then break end
  if run.seconds.count > 0 then log_epoch() end
  meters:reset()

  if not cfg.finetune then run:checkpoint(epoch) end -- whose epochs take seconds
  if scored then evaluation.network(run, model, scored) end
end
run:finish()
