-- What the report and the event file cost, in processor time: nnlua bench/report.lua [STEPS]
local Monitor = require "train.monitor"
local json = require "sys.json"
local sys = require "sys"
local train = require "train"

local steps, folder = tonumber(arg[1] or "100000", 10), os.tmpname()
os.remove(folder)
local recipe = { name = "bench", summary = "", keys = {}, aliases = {} }
local run = train.Run(train.options(recipe, { "--out", folder }))
run.parts, run.samples = {}, 1 ---@diagnostic disable-line: missing-fields

local function line(step)
  return { step = step, epoch = 1, loss = 1 / step + math.random(), accuracy = math.random(), lr = 0.1, seconds = 1.0 }
end

local function seconds_of(work)
  local began = os.clock()
  work()
  return os.clock() - began
end

run:open()
local monitor = Monitor(run)
monitor:begin()
local stepping = seconds_of(function()
  for step = 1, steps do monitor:addStep(line(step), 0) end
end)
run.step = steps
local writing = seconds_of(function() monitor:close() end)
local size = #sys.read(folder .. "/report.html")

local metrics <close> = sys.open(folder .. "/metrics.jsonl", "wb")
for step = 1, steps do metrics:write(json.encode(line(step)), "\n") end
metrics:flush()
local resuming = seconds_of(function() Monitor(run):begin() end)

print(("%d steps: %.0f us a step; a page of %d kB in %.0f ms; %.1f s to resume"):format(steps, 1e6 * stepping / steps,
  size // 1000, 1e3 * writing, resuming))
os.execute("rm -r " .. sys.quote(folder))
