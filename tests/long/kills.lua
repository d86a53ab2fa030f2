-- Kills the four recipes at random moments, half of them aimed at a save. Every run must resume, and end with the
-- weights and metrics of an unbroken one.
--   nnlua tests/long/kills.lua [KILLS [SEED]]
package.path = arg[0]:gsub("[^/]*$", "../../?.lua;") .. package.path
local kills = require "tests.support.kills"
local presets = require "tests.support.presets"
local runs = require "tests.support.runs"

local count, seed = tonumber(arg[1] or 200), tonumber(arg[2] or 1)
for i, name in ipairs(presets.NAMES) do
  local workers = name == "reid_center" and "DATALOADER.NUM_WORKERS" or "workers"
  local command = runs.with(presets.command(name, 6, 1), "--checkpoint-every", 1, workers, 1)
  local tally = kills.torment(command, (count + i - 1) // #presets.NAMES, seed + i)
  print(("%-12s %d kills, %d inside a save; %d runs ended bit for bit equal"):format(name, tally.kills, tally.saves,
    tally.runs))
end
