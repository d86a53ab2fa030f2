-- A recipe with batch norm and two optimizers, in which the last rank goes wrong on request. Each rank prints what
-- became of the first step that does.
local data = require "data"
local dist = require "dist"
local nested = require "nn.nested"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"
local train = require "train"

local options = train.options({
  name = "fragile",
  summary = "A recipe for tests.",
  keys = { { "epochs", 1 }, { "batch_size", 4 }, { "fail_from", 0 }, { "fail_for", 1 }, { "fail_in", "input" } },
  aliases = {},
}, arg)
local cfg, run, rank = options.config, train.Run(options), dist.world:rank()
torch.manualSeed(cfg.seed)

local model = nn.Sequential():add(nn.SpatialConvolution(3, 2, 1, 1)):add(nn.SpatialBatchNormalization(2))
model:add(nn.GlobalAveragePooling())
local criterion = nn.CenterCriterion(2, 2)
local adam, sgd = optim.Adam(model, { clipGlobalNorm = 0.5 }), optim.SGD(criterion, { lr = 0.1, momentum = 0.5 })
local batching, mean_loss = run:divide(), train.Meter()
local loader = data.Loader {
  samples = 16,
  sampler = batching:sampler(data.ShuffleSampler { batchSize = batching.size }),
  transform = function(sample) return torch.randn(3, 1, 1), sample % 2 + 1 end,
}

local function everything()
  return nested.map({ model:state(), criterion:state(), adam:state(), sgd:state() }, function(x) return x:clone() end)
end

run:start { model = model, loader = loader, criterion = criterion, adam = adam, sgd = sgd, mean_loss = mean_loss }
for _ in run:epochs(cfg.epochs) do
  for batches in run:updates() do
    local since, before = run.step + 1 - cfg.fail_from, everything()
    local is_due = cfg.fail_from > 0 and since >= 0 and since < cfg.fail_for
    local failing = is_due and rank == dist.world:size() - 1 and cfg.fail_in
    model:zeroGradParameters()
    criterion:zeroGradParameters()
    for inputs, labels in batches do
      if failing == "input" then inputs:fill(math.huge) end
      if failing == "half" then inputs:mul(1e6) end
      local output = model:forward(inputs)
      run:measure { loss = criterion:forward(output, labels) + (failing == "loss" and math.huge or 0) }
      model:backward(inputs, criterion:backward(output, labels, run.loss_scale))
    end
    if failing == "centers" then criterion.centers:grad()[2][1] = math.huge end -- after the ranks have averaged it
    mean_loss:add(run:reduce().loss)
    local updated = run:update(adam, sgd)
    if is_due and since == 0 then
      local line = "rank %d: updated %s, changed %s, scale %g\n"
      io.write(line:format(rank, updated, not nested.equal(before, everything()), run.guard.scaler.scale))
    end
    run:record { mean_loss = mean_loss.mean }
  end
  if run.paused then break end
end
run:finish()
