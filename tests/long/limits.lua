-- Times the refusal of each file that is past a limit, or that only claims to be large, under a 1 GB cap on addresses:
-- ./run tests/long/limits.lua. Fails if one takes a second of processor time, from the program's start.
local excesses = require "tests.support.excesses"
local scratch = require "tests.support.scratch"

local path, failures = scratch.folder() .. "/file", 0
for _, kind in ipairs(excesses.KINDS) do
  for _, case in ipairs(excesses[kind]) do
    local refusal = excesses.refusals(kind, { excesses.write(path, case) })[1]
    local passed = refusal.seconds < 1 and refusal.message:find(case[2], 1, true)
    failures = failures + (passed and 0 or 1)
    print(("%-8s %-30s %5.2f s %4d MB  %s"):format(kind, case[1], refusal.seconds, refusal.peak >> 20,
      passed and "" or "FAILED: " .. refusal.message))
  end
end
os.exit(failures == 0, true)
