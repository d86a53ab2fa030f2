-- Trains tiny recipes for many steps, with evaluations, checkpoints and a loader worker, and shows each one's resident
-- memory in every tenth of its run. It fails if the second half's most is over 2% above the first half's, or if files
-- or threads add up. Halves, because the report's curves fill and are thinned each time that the steps double.
--   nnlua tests/long/memory.lua [STEPS [RECIPE...]]
package.path = arg[0]:gsub("[^/]*$", "../../?.lua;") .. package.path
local presets = require "tests.support.presets"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local GROWTH = 1.02
local steps = tonumber(arg[1] or 20000)

-- Runs before the recipe. After each step it notes the most that the process holds, by tenth.
local OBSERVER = [[
  local Run, sys, steps, most = require "train.loop", require "sys", %d, {}
  local record = Run.record
  function Run:record(fields)
    record(self, fields)
    local status <close> = io.open "/proc/self/status"
    local text, tenth = status:read "a", (self.step - 1) * 10 // steps + 1
    local now = { tonumber(text:match "VmRSS:%%s*(%%d+)"), tonumber(text:match "Threads:%%s*(%%d+)") }
    now[3], most[tenth] = #sys.list "/proc/self/fd", most[tenth] or {}
    for i, value in ipairs(now) do most[tenth][i] = math.max(value, most[tenth][i] or 0) end
    if self.step == steps then torch.save(%q, most) end
  end]]

-- The report's curves grow until they have 256 points. OpenPose has ten scores, so it is evaluated often enough to
-- fill their curves by the third tenth of 20,000 steps.
local MORE = {
  classify = { "batch_size", 2, "workers", 1, "print_freq", 100 },
  reid_center = { "DATALOADER.NUM_WORKERS", 1 },
  rcf_edges = { "workers", 1, "input_size", 33 },
  openpose = { "workers", 1, "eval_period", 10, "insize", 32, "inference_img_size", 32, "width", 0.03 },
}

local function half(most, first, what)
  local highest = 0
  for tenth = first, first + 4 do highest = math.max(highest, most[tenth][what]) end
  return highest
end

local is_flat = true
for _, name in ipairs(arg[2] and { table.unpack(arg, 2) } or presets.NAMES) do
  local top = scratch.folder()
  local command = runs.with(presets.command(name, steps + 1, 50), table.unpack(MORE[name]))
  local status, _, errors = program.run { "--threads", 1, "-e", OBSERVER:format(steps, top .. "/most"),
    table.unpack(runs.with(command, "--out", top .. "/run", "--max-steps", steps, "--checkpoint-every", 100)) }
  assert(status == 0, errors)
  local most, sizes = torch.load(top .. "/most"), {}
  for tenth, held in ipairs(most) do sizes[tenth] = ("%.1f"):format(held[1] * 1024 / 1e6) end
  local saves = select(2, scratch.read(top .. "/run/log.txt"):gsub("Saved ", ""))
  print(("%s: %d steps, %d evaluations, %d checkpoints; MB by tenth: %s; %d threads, %d files"):format(name, steps,
    #runs.metrics(top .. "/run", "after_step"), saves, table.concat(sizes, " "), most[10][2], most[10][3]))
  for what, growth in ipairs { GROWTH, 1, 1 } do
    is_flat = is_flat and half(most, 6, what) <= growth * half(most, 1, what)
  end
  scratch.remove(top)
end
if not is_flat then error("something grows", 0) end
