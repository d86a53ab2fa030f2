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

if flags.score then
  evaluation.file(run, flags.score)
  return run:finish()
end

-- Using trained weights takes no loss, optimizer or training images.
if not options.training then
  local scored = flags.evaluate and input.scored(run, input.skeleton(cfg).keypoints)
  local model = network.trained(run)
  model:autocast(cfg.amp)
  if flags.export then network.export(run, model) end
  if flags.predict then predict(run, model) end
  if scored then evaluation.network(run, model, scored) end
  return run:finish()
end

-- The data is checked first. It decides the skeleton, and so the number of maps.
local set = not cfg.synthetic and input.training(run) or nil
local scored = set and input.scored(run, set.skeleton.keypoints)

-- The network gives {pafs, heatmaps} for each stage. Nothing needs the gradient of the images.
run.log:info("start create network")
local model = network.fresh(run, set and set.skeleton)
model.gradInput = nil

-- The loader comes after the network, as a pretrained VGG decides how images are normalised.
local loader = set and input.loader(run, set) or input.synthetic(run)
if flags.preview then return run:preview(loader, pictures.preview(cfg)) end
local steps_per_epoch = #loader // run.batching.division.parts
run.log:info("steps_per_epoch:  %d", steps_per_epoch)

-- The plan is the settings for this number of devices.
local plan = solver.plan(cfg)
local criterion, recent_loss = Loss(), train.Meter()
local optimizer, schedule = solver.optimizer(model, plan), solver.schedule(plan, steps_per_epoch)

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
local parts = { model = model, loader = loader, optimizer = optimizer, recent_loss = recent_loss }
run:start(parts, (set and set.skeleton or input.skeleton(cfg)).keypoints)
if options.adopted then original.resume(run, plan, steps_per_epoch) end
run.log:info("%s", solver.describe(plan))

---One update.
---@param batches function this rank's images and their targets: one batch, or --accumulate of them
---@return number loss
local function step(batches)
  model:zeroGradParameters()
  for images, pafs, heatmaps, weights in batches do
    local stages, target = model:forward(images), { pafs, heatmaps, weights }
    run:measure { loss = criterion:forward(stages, target) }
    model:backward(images, criterion:backward(stages, target, run.loss_scale))
  end
  local loss = run:reduce().loss
  run:update(optimizer)
  return loss
end

---Trains on what is left of an epoch. The log's lines are the original's.
local function train_epoch()
  model:training()
  for batches in run:updates() do
    local factor = schedule(run.step)
    optimizer:setRateFactor(factor)
    solver.prepare(optimizer, plan, run.step)
    recent_loss:add(step(batches))
    if (run.step + 1) % cfg.log_interval == 0 then
      run.log:info("epoch: %d, steps: [%d], mean loss is: %.6g", run.epoch, run.position, recent_loss.mean)
      recent_loss:reset()
    end
    run:record { lr = plan.lr * factor }
    if run.step % math.max(1, cfg.ckpt_interval // cfg.devices) == 0 then run:checkpoint(run.epoch) end
  end
end

run.log:info("============== Starting Training ==============")
local last = plan.max_epoch_train
for epoch in run:epochs(last) do
  train_epoch()
  if run.paused then break end
  local milliseconds = 1000 * run.seconds.mean
  run.log:info("epoch time: %.3f ms, per step time: %.3f ms", milliseconds * run.seconds.count, milliseconds)

  if scored and (epoch == last or cfg.eval_period > 0 and epoch % cfg.eval_period == 0) then
    if epoch == last then run:checkpoint() end -- scoring can take an hour, and may be interrupted
    evaluation.network(run, model, scored)
  end
end
run:finish()
