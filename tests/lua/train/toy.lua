-- The least recipe, for the tests of `train`. Its loss is what its random number generator and its batch make it.
local data = require "data"
local nn = require "nn"
local report = require "report"
local torch = require "torch"
local train = require "train"

local options = train.options({
  name = "toy",
  summary = "A recipe for tests.",
  keys = {
    { "epochs", 3 },
    { "batch_size", 1 },
    { "width", 2, carried = true, fixed = true },
    { "fail_at", 0 },
    { "fail_in", "loss" },
    { "weights", "" },
    { "pretrained", "none" },
    { "parent", "" },
  },
  aliases = { parent = "parent" },
}, arg)
local cfg = options.config
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

local model = nn.Linear(cfg.width, 1)
train.weights.pretrain(model, cfg.pretrained, run.log)
local batching = run:divide()
local loader = data.Loader {
  samples = 4,
  sampler = batching:sampler(data.ShuffleSampler { batchSize = batching.size }),
  transform = function(sample) return torch.Tensor { sample } end,
}

run:start({ model = model, loader = loader }, { "only" })
for epoch in run:epochs(cfg.epochs) do
  for batches in run:updates() do
    local failing = run.step + 1 == cfg.fail_at and cfg.fail_in
    for batch in batches do run:measure { loss = failing == "loss" and 0 / 0 or batch:mean() + torch.uniform(0, 1) } end
    if failing == "crash" then os.execute("kill -9 $PPID") end
    if failing == "script" then error("a <planted> error") end
    if failing == "gradient" then model:gradients().bias:fill(math.huge) end
    local loss = run:reduce().loss
    model:state().bias:add(failing == "weight" and math.huge or loss)
    run:record {}
  end
  if run.paused then break end
  run:checkpoint(epoch)
  run:show(function() return { report.table { title = "Done", rows = { { "epoch " .. epoch } } } } end)
  run:recordScores({ score = epoch == 2 and 1 or 0 }, "score")
end
run:finish()
