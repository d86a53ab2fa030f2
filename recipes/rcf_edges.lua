-- Edge detection: Richer Convolutional Features (Liu et al., 2017) on a ResNet. See docs/edges.md.
--
--   nnlua recipes/rcf_edges.lua                               a demo on generated images
--   nnlua recipes/rcf_edges.lua --data BSDS500                train, checkpoint and score
--   mpiexec -n 8 nnlua recipes/rcf_edges.lua --data ...       the same, data-parallel
--   nnlua recipes/rcf_edges.lua --data BSDS500 --score MAPS   score anyone's edge maps
--   nnlua recipes/rcf_edges.lua --help                        every flag and key
local evaluation = require "edges.evaluation"
local input = require "edges.input"
local network = require "edges.network"
local nn = require "nn"
local pictures = require "edges.pictures"
local predict = require "edges.predict"
local solver = require "edges.solver"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local options = train.options(require "edges.settings", arg)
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

-- Using trained weights takes no loss, optimizer or training images. Evaluating finds the others' threshold.
if not options.training then
  local model = network.trained(run)
  model:autocast(cfg.amp)
  if flags.evaluate then evaluation.network(run, model, input.scored(run)) end
  if flags.export then network.export(run, model) end
  if flags.predict then predict(run, model) end
  return run:finish()
end

-- Batches of images, with a label for each pixel: 0 background, 1 edge, 2 ignored.
local loader, scored = input.training(run)
if flags.preview then return run:preview(loader, pictures.preview(cfg)) end

-- The network gives logits: a map for each side, and last their fusion. Nothing needs the gradient of the images.
local model = network.fresh(run)
model.gradInput = nil

local total_steps = cfg.epochs * run.batching:updates(loader)
local criterion = nn.BalancedEdgeCriterion { balance = cfg.balance }
local optimizer, schedule = solver.optimizer(model, cfg), solver.schedule(cfg, total_steps)
local meters, step_seconds = train.Meters { "loss" }, train.Meter()

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
local parts = { model = model, loader = loader, criterion = criterion, optimizer = optimizer, meters = meters }
run:start(parts)

---One update of the network.
---@param batches fun(): torch.Tensor, torch.Tensor this rank's images and labels: one batch, or --accumulate of them
---@return table<string, number> means the loss
local function step(batches)
  model:zeroGradParameters()
  for images, labels in batches do
    model.size = { labels:size(3), labels:size(4) }
    local output = model:forward(images)
    local supervised = cfg.deep_supervision and output or output[#output]
    local loss = criterion:forward(supervised, labels)
    local gradient = criterion:backward(supervised, labels, run.loss_scale)
    model:backward(images, cfg.deep_supervision and gradient or { [#output] = gradient })
    run:measure { loss = loss }
  end
  local means = run:reduce()
  run:update(optimizer)
  return means
end

---The original's line, which counts epochs from 0. The means are over the steps since the line before.
local function log_step()
  run.log:info("[%d/%d] epoch:%d loss:%.6g avg_loss:%.6g FPS:%.4g",
    run.step + 1, total_steps, run.epoch - 1, meters.loss.latest, meters.loss.mean, run.samples / step_seconds.mean)
  meters:reset()
  step_seconds:reset()
end

---Trains on what is left of an epoch.
local function train_epoch()
  model:training()
  if cfg.freeze_bn then train.finetune.freezeStatistics(model) end
  for batches in run:updates() do
    local began = sys.clock()
    optimizer:setRateFactor(schedule(run.step))
    meters:add(step(batches))
    step_seconds:add(sys.clock() - began)
    if (run.step + 1) % cfg.log_period == 0 then log_step() end
    run:record { lr = optimizer:rate(1) }
    if run.step % cfg.save_period == 0 then
      run.log:info("saving checkpoint ... only-final-lr-%g-iter-%d", cfg.lr, run.step)
      run:checkpoint(run.epoch)
    end
  end
end

for epoch in run:epochs(cfg.epochs) do
  train_epoch()
  if run.paused then break end

  if scored and run:isDue(cfg.eval_period) then
    if epoch == cfg.epochs then run:checkpoint() end -- scoring takes minutes, and may be interrupted
    evaluation.network(run, model, scored)
  end
end
run:finish()
