-- Multi-person pose estimation: OpenPose, with part affinity fields (Cao et al., 2017). See docs/pose.md.
--
--   nnlua recipes/openpose.lua                                 a demo on generated images
--   nnlua recipes/openpose.lua --data coco --pretrained        train, checkpoint and score
--   mpiexec -n 8 nnlua recipes/openpose.lua --data ...         data-parallel, with the settings for many devices
--   nnlua recipes/openpose.lua --score RESULTS --ann FILE      score anyone's keypoints
--   nnlua recipes/openpose.lua --help                          every flag and key
local Loss = require "pose.loss"
local evaluation = require "pose.evaluation"
local input = require "pose.input"
local network = require "pose.network"
local original = require "pose.original"
local pictures = require "pose.pictures"
local predict = require "pose.predict"
local solver = require "pose.solver"
local torch = require "torch"
local train = require "train"

local options = train.options(require "pose.settings", arg)
local cfg, flags = options.config, options.flags
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

if flags.check_data then
  input.check(run)
  return run:finish()
end

if flags.score then
  evaluation.given(run, flags.score)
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

-- The data is checked first. It decides the skeleton, and so the number of maps.
local set, scored = input.training(run)

-- The network gives {pafs, heatmaps} for each stage. Nothing needs the gradient of the images.
run.log:info("start create network")
local model = network.fresh(run, set and set.skeleton)
model.gradInput = nil

-- Batches of images and their target maps. They come after the network, as its VGG decides how images are normalised.
local loader = input.loader(run, set)
if flags.preview then return run:preview(loader, pictures.preview(cfg)) end

-- The plan is the settings for this number of devices.
local plan, epoch_steps = solver.plan(cfg), run.batching:updates(loader)
local criterion = Loss()
local optimizer, schedule = solver.optimizer(model, plan), solver.schedule(plan, epoch_steps)
local meters = train.Meters { "loss" }

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
local parts = { model = model, loader = loader, criterion = criterion, optimizer = optimizer, meters = meters }
run:start(parts, (set and set.skeleton or input.skeleton(cfg)).keypoints)
if options.adopted then original.resume(run, plan, epoch_steps) end

---One update of the network.
---@param batches function this rank's images and their targets: one batch, or --accumulate of them
---@return table<string, number> means the loss
local function step(batches)
  model:zeroGradParameters()
  for images, pafs, heatmaps, weights in batches do
    local output, target = model:forward(images), { pafs, heatmaps, weights }
    local loss = criterion:forward(output, target)
    model:backward(images, criterion:backward(output, target, run.loss_scale))
    run:measure { loss = loss }
  end
  local means = run:reduce()
  run:update(optimizer)
  return means
end

---The original's line. The mean is over the steps since the line before.
local function log_step()
  run.log:info("epoch: %d, steps: [%d], mean loss is: %.6g", run.epoch, run.position, meters.loss.mean)
  meters:reset()
end

---The original's line.
local function log_epoch()
  local milliseconds = 1000 * run.seconds.mean
  run.log:info("epoch time: %.3f ms, per step time: %.3f ms", milliseconds * run.seconds.count, milliseconds)
end

---Trains on what is left of an epoch.
local function train_epoch()
  model:training()
  for batches in run:updates() do
    optimizer:setRateFactor(schedule(run.step))
    solver.prepare(optimizer, plan, run.step)
    meters:add(step(batches))
    if (run.step + 1) % cfg.log_interval == 0 then log_step() end
    run:record { lr = plan.lr * schedule(run.step) } -- the original's, which the loss scale is not folded into
    if run.step % math.max(1, cfg.ckpt_interval // cfg.devices) == 0 then run:checkpoint(run.epoch) end
  end
end

run.log:info("steps_per_epoch:  %d\n%s", epoch_steps, solver.describe(plan))
run.log:info("============== Starting Training ==============")
for epoch in run:epochs(plan.max_epoch_train) do
  train_epoch()
  if run.paused then break end
  if run.seconds.count > 0 then log_epoch() end

  if scored and run:isDue(cfg.eval_period) then
    if epoch == plan.max_epoch_train then run:checkpoint() end -- scoring can take an hour, and may be interrupted
    evaluation.network(run, model, scored)
  end
end
run:finish()
