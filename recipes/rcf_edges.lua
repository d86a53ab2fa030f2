-- Edge detection: Richer Convolutional Features (Liu et al., 2017) on a ResNet. See docs/edges.md.
--
--   nnlua recipes/rcf_edges.lua                               a demo on generated images
--   nnlua recipes/rcf_edges.lua --data BSDS500                train, checkpoint and score
--   mpiexec -n 8 nnlua recipes/rcf_edges.lua --data ...       the same, data-parallel
--   nnlua recipes/rcf_edges.lua --data BSDS500 --score MAPS   score anyone's edge maps
--   nnlua recipes/rcf_edges.lua --help                        every flag and key
local detect = require "edges.detect"
local evaluation = require "edges.evaluation"
local input = require "edges.input"
local network = require "edges.network"
local nn = require "nn"
local pictures = require "edges.pictures"
local solver = require "edges.solver"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local options = train.options(require "edges.settings", arg)
local cfg, flags = options.config, options.flags
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

if flags.score then
  evaluation.folder(run, flags.score)
  return run:finish()
end

-- Evaluating comes first, because the other two use the best threshold that it finds.
if not options.training then
  local model = network.trained(run)
  model:autocast(cfg.amp)
  if flags.evaluate then evaluation.network(run, model, assert(input.scored(run, input.dataset(run)))) end
  if flags.export then network.export(run, model) end
  if flags.predict then detect.predict(run, model) end
  return run:finish()
end

-- Batches of images, with a class for each pixel of their labels: 0 background, 1 edge, 2 ignored.
local loader, scored
if cfg.synthetic then
  loader = input.synthetic(run)
else
  local set = input.dataset(run)
  loader, scored = input.loader(run, set), input.scored(run, set)
end
if flags.preview then return run:preview(loader, pictures.preview(cfg)) end

-- The network gives logits: a map for each side, and last their fusion. Nothing needs the gradient of the images.
local model = network.fresh(run)
model.gradInput = nil

local criterion = nn.BalancedEdgeCriterion { balance = cfg.balance }
local optimizer = solver.optimizer(model, cfg)
local recent_loss, recent_seconds = train.Meter(), train.Meter()

-- A checkpoint holds the state of each of these. With --resume, this is where they get it back. From here on,
-- backward leaves every rank with the mean gradient of all ranks' samples.
run:start { model = model, loader = loader, criterion = criterion, optimizer = optimizer, recent_loss = recent_loss }

local total_steps = cfg.epochs * (#loader // run.batching.division.parts)
local schedule = solver.schedule(cfg, total_steps)

---One update.
---@param batches fun(): torch.Tensor, torch.Tensor this rank's images and classes: one batch, or --accumulate of them
---@return number loss
local function step(batches)
  model:zeroGradParameters()
  for images, classes in batches do
    model.size = { classes:size(3), classes:size(4) }
    local maps = model:forward(images)
    local supervised = cfg.deep_supervision and maps or maps[#maps]
    run:measure { loss = criterion:forward(supervised, classes) }
    local gradient = criterion:backward(supervised, classes, run.loss_scale)
    model:backward(images, cfg.deep_supervision and gradient or { [#maps] = gradient })
  end
  local loss = run:reduce().loss
  run:update(optimizer)
  return loss
end

---The original's line, which counts epochs from 0. The means are over the steps since the line before.
---@param number integer of the step
---@param loss number
local function log_step(number, loss)
  local line, speed = "[%d/%d] epoch:%d loss:%.6g avg_loss:%.6g FPS:%.4g", run.batching.size / recent_seconds.mean
  run.log:info(line, number, total_steps, run.epoch - 1, loss, recent_loss.mean, speed)
  recent_loss:reset()
  recent_seconds:reset()
end

---Trains on what is left of an epoch.
local function train_epoch()
  model:training()
  if cfg.freeze_bn then train.finetune.freezeStatistics(model) end
  for batches in run:updates() do
    local number, began = run.step + 1, sys.clock()
    optimizer:setRateFactor(schedule(run.step))
    local loss = step(batches)
    recent_loss:add(loss)
    recent_seconds:add(sys.clock() - began)
    if number % cfg.log_period == 0 then log_step(number, loss) end
    run:record { lr = optimizer:rate(1) }
    if number % cfg.save_period == 0 then
      run.log:info("saving checkpoint ... only-final-lr-%g-iter-%d", cfg.lr, number)
      run:checkpoint(run.epoch)
    end
  end
end

for epoch in run:epochs(cfg.epochs) do
  train_epoch()
  if run.paused then break end
  if scored and (epoch == cfg.epochs or cfg.eval_period > 0 and epoch % cfg.eval_period == 0) then
    if epoch == cfg.epochs then run:checkpoint() end -- scoring takes minutes, and may be interrupted
    evaluation.network(run, model, scored)
  end
end
run:finish()
