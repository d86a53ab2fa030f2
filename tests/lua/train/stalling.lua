-- A recipe with all the state that a step or an evaluation disturbs. With STALL set to a place and a step, it sends
-- itself SIGNAL there, and then stays for ever unless that place is "update". Only the rank SENDER sends it, and to
-- the process TARGET if that is set.
local data = require "data"
local dist = require "dist"
local nested = require "nn.nested"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"
local train = require "train"

local options = train.options({
  name = "stalling",
  summary = "A recipe for tests.",
  keys = { { "epochs", 2 }, { "batch_size", 2 }, { "workers", 1 } },
  preset = { accumulate = 2, loss_scaling = "dynamic" },
  aliases = {},
}, arg)
local cfg, world = options.config, dist.world
local run <close> = train.Run(options)
torch.manualSeed(cfg.seed)

local function reach(place, busy)
  if os.getenv "STALL" ~= place .. " " .. run.step then return end
  if os.getenv "SIGNAL" and world:rank() == tonumber(os.getenv "SENDER" or 0) then
    io.popen(("kill -%s %s"):format(os.getenv "SIGNAL", os.getenv "TARGET" or "$PPID")):close()
  end
  while busy do busy() end
end

local model = nn.Sequential():add(nn.SpatialConvolution(3, 4, 1, 1)):add(nn.SpatialBatchNormalization(4))
model:add(nn.GlobalAveragePooling()):add(nn.Dropout(0.3)):add(nn.Linear(4, 2))
local criterion, adam, average = nn.CrossEntropyCriterion(), optim.Adam(model, { lr = 0.05 }), optim.Average(model, 0.9)
local batching, mean_loss = run:divide { unit = 1, least = 2 }, train.Meter()
local function sample_of(number) return torch.randn(3, 2, 2) + number % 2, number % 2 + 1 end
local loader = data.Loader {
  samples = 3 * batching.size,
  sampler = batching:sampler(data.ShuffleSampler { batchSize = batching.size }),
  transform = sample_of,
  workers = cfg.workers,
}

local function step(batches)
  model:zeroGradParameters()
  for inputs, labels in batches do
    local output = model:forward(inputs)
    local loss = criterion:forward(output, labels)
    run:measure { loss = loss }
    mean_loss:add(world:allreduce(loss))
    model:backward(inputs, criterion:backward(output, labels, run.loss_scale))
    reach("step", function() model:forward(inputs) end)
    reach("collective", function() if world:rank() == 0 then world:barrier() end end)
    if not pcall(reach, "pcall", function() end) then repeat until false end
    if os.getenv "STALL" == "cheat " .. run.step then model:parameters()[1]:add(1) end
    reach("cheat", function() end)
    reach("memory", function() run[#run + 1] = torch.ones(1 << 24) end)
  end
  run:reduce()
  reach("update")
  if run:update(adam) then average:update() end
end

local function evaluate()
  local weights, sum = average:weights(), 0.0
  for _, name in ipairs(nested.keys(weights)) do world:broadcast(weights[name]) end
  average:swap()
  for _, inputs, labels in run:infer { samples = 8, transform = sample_of, batchSize = 2 } do
    sum = sum + criterion:forward(model:evaluate():forward(inputs), labels)
    reach("evaluation", function() model:forward(inputs) end)
  end
  average:swap()
  world:onFirst(reach, "scoring", function() end)
  run:recordScores({ score = -world:allreduce(sum) }, "score", weights)
  reach("scored", function() end)
end

reach("start", function() end)
run:start { model = model, loader = loader, adam = adam, ema = average, mean_loss = mean_loss }
for _ in run:epochs(cfg.epochs) do
  model:training()
  for batches in run:updates() do
    step(batches)
    run:record { mean_loss = mean_loss.mean }
  end
  if run.paused then break end
  evaluate()
end
run:finish()
