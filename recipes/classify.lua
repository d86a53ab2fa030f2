-- Image classification with MobileNetV1, a torchvision model or your own. See docs/classify.md.
--
--   nnlua recipes/classify.lua                                    a demo on generated images
--   nnlua recipes/classify.lua --data imagenet                    train, checkpoint and validate
--   nnlua recipes/classify.lua --finetune --data photos           your own, in a folder for each class
--   mpiexec -n 4 nnlua recipes/classify.lua --data ...            the same, data-parallel
--   nnlua recipes/classify.lua --help                             every flag and key
local Loss = require "classify.loss"
local Meters = require "classify.meters"
local architecture = require "classify.architecture"
local input = require "classify.input"
local mixup = require "classify.mixup"
local network = require "classify.network"
local optim = require "optim"
local pictures = require "classify.pictures"
local predict = require "classify.predict"
local score = require "classify.score"
local solver = require "classify.solver"
local torch = require "torch"
local train = require "train"
local transforms = require "classify.transforms"

local options = train.options(require "classify.settings", arg)
local cfg, flags = options.config, options.flags
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

-- Using trained weights takes no loss, optimizer or training images.
if not options.training then
  local model, outputs = network.trained(run)
  model:autocast(cfg.amp)
  local classes = input.knownClasses(run, outputs)
  if flags.export then run:export(model, classes and { table.unpack(classes) }, transforms.signature(cfg)) end
  if flags.predict then predict(run, model, classes, outputs) end
  if flags.evaluate then score.evaluate(run, model, input.validation(run, classes, outputs)) end
  return run:finish()
end

-- The folders in train name the classes, for validation too. Nothing needs the gradient of the images.
local loader, classes, validation = input.training(run)
if flags.preview then return run:preview(loader, pictures.preview(cfg, classes)) end
local model, outputs = network.fresh(run, classes)
model.gradInput = nil

local criterion = Loss(cfg.label_smoothing, architecture.describe(cfg).aux_weights)
local optimizer, schedule = solver.optimizer(model, cfg), solver.schedule(cfg)
local average = cfg.ema > 0 and optim.Average(model, cfg.ema) or nil
local meters = Meters()

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
run:start({ model = model, loader = loader, optimizer = optimizer, ema = average, meters = meters }, classes)
solver.begin(run)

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
    seconds.latest, seconds.mean, waits.latest, waits.mean, meters:format())
end

---Trains on what is left of an epoch.
---@return number? speed in images a second, without the first two steps if there are more
local function train_epoch()
  local per_image = train.Meter()
  model:training()
  if cfg.freeze_bn then train.finetune.freezeStatistics(model) end
  for batches in run:updates() do
    optimizer:setRateFactor(schedule(run.epoch - 1 + (run.position - 1) / run.length))
    meters:add(step(batches), run.samples)
    run:record { lr = optimizer:rate(1) }

    if (run.position - 1) % cfg.print_freq == 0 then log_step() end
    if run.seconds.count == 3 then per_image:reset() end
    per_image:add(run.seconds.latest / run.samples, run.samples)
  end
  return per_image.count > 0 and 1 / per_image.mean or nil
end

for epoch in run:epochs(cfg.epochs) do
  local speed = train_epoch()
  if run.paused then break end
  if speed then run.log:info("FPS = %.2f\t", speed) end
  meters:reset()

  if not cfg.finetune then run:checkpoint(epoch) end -- whose epochs take seconds
  if validation then score.validate(run, model, validation, average) end
end
run:finish()
