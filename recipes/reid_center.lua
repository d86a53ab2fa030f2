-- Person re-identification: the strong baseline of Luo et al. (2019), with center loss. See docs/reid.md.
--
--   nnlua recipes/reid_center.lua                          a demo on generated images
--   nnlua recipes/reid_center.lua --data Market-1501       train, checkpoint and score
--   nnlua recipes/reid_center.lua --finetune --data people your own, in a folder for each person
--   mpiexec -n 4 nnlua recipes/reid_center.lua --data ...  the same, data-parallel
--   nnlua recipes/reid_center.lua --help                   every flag and key
local Loss = require "reid.loss"
local evaluation = require "reid.evaluation"
local input = require "reid.input"
local network = require "reid.network"
local optim = require "optim"
local original = require "reid.original"
local pictures = require "reid.pictures"
local predict = require "reid.predict"
local solver = require "reid.solver"
local torch = require "torch"
local train = require "train"

local options = train.options(require "reid.settings", arg)
local cfg, flags = options.config, options.flags
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

if flags.check_data then
  input.check(run)
  return run:finish()
end

-- Using trained weights takes no loss, optimizer or training images.
if not options.training then
  local model = network.trained(run)
  model:autocast(cfg.amp)
  if flags.evaluate then evaluation.network(run, model, input.scored(run)) end
  if flags.export then network.export(run, model) end
  if flags.predict then predict(run, model) end
  return run:finish()
end

-- Batches of P identities with K images each, unless the sampler is a plain shuffle.
local loader, scored, classes = input.training(run)
if flags.preview then return run:preview(loader, pictures.preview(cfg, classes)) end

-- In training the network gives {logits, features}. Nothing needs the gradient of the images.
local model = network.fresh(run, classes)
model.gradInput = nil

-- The centers belong to the criterion, and have an optimizer of their own that follows no schedule.
local criterion = Loss(cfg, #classes, model.width)
local optimizer, schedule = solver.optimizer(model, cfg), solver.schedule(cfg)
local center_optimizer = criterion.center and optim.SGD(criterion.center, { lr = cfg.SOLVER.CENTER_LR })
local meters = train.Meters({ "loss", "accuracy" }, 0.98)

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
local parts = { model = model, loader = loader, criterion = criterion, optimizer = optimizer, meters = meters }
parts.center_optimizer = center_optimizer
run:start(parts, classes)
if options.adopted then original.resume(run) end

---One update of the network and the centers.
---@param batches fun(): torch.Tensor, torch.Tensor this rank's images and labels: one batch, or --accumulate of them
---@return table<string, number> means the loss, and the share of images whose identity was guessed
local function step(batches)
  model:zeroGradParameters()
  criterion:zeroGradParameters()
  for images, labels in batches do
    local output = model:forward(images)
    local loss = criterion:forward(output, labels)
    model:backward(images, criterion:backward(output, labels, run.loss_scale))
    local _, guesses = output[1]:max(2)
    run:measure { loss = loss, accuracy = guesses:view(-1):eq(labels):mean() }
  end
  -- The loss's small weight is meant for the network; the centers move as if it were 1.
  if center_optimizer then criterion.center.centers:grad():mul(1 / cfg.SOLVER.CENTER_LOSS_WEIGHT) end
  local means = run:reduce()
  run:update(optimizer, center_optimizer)
  return means
end

---The original's line, of running means.
local function log_step()
  run.log:info("Epoch[%d] Iteration[%d/%d] Loss: %.3f, Acc: %.3f, Base Lr: %.2e",
    run.epoch, run.position, run.length, meters.loss.mean, meters.accuracy.mean, optimizer:rate(1))
end

---The original's lines.
local function log_epoch()
  local seconds, speed = run.seconds.mean, run.batching.size / run.seconds.mean
  run.log:info("Epoch %d done. Time per batch: %.3f[s] Speed: %.1f[samples/s]", run.epoch, seconds, speed)
  run.log:info("Epoch %d total time: %.3f[s]", run.epoch, seconds * run.seconds.count)
  run.log:info("----------")
end

---Trains on what is left of an epoch.
local function train_epoch()
  model:training()
  for batches in run:updates() do
    optimizer:setRateFactor(schedule(run.epoch))
    meters:add(step(batches))
    if run.position % cfg.SOLVER.LOG_PERIOD == 0 then log_step() end
    run:record { lr = optimizer:rate(1) }
  end
end

for epoch in run:epochs(cfg.SOLVER.MAX_EPOCHS) do
  train_epoch()
  if run.paused then break end
  if run.seconds.count > 0 then log_epoch() end
  meters:reset()

  if run:isDue(cfg.SOLVER.CHECKPOINT_PERIOD) then run:checkpoint(epoch) end
  if scored and run:isDue(cfg.SOLVER.EVAL_PERIOD) then evaluation.network(run, model, scored) end
end
run:finish()
