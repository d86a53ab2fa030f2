-- Calls the whole Lua API with seeded random arguments, in rounds of about 250 calls:
--   build-asan/nnlua tests/fuzz/api.lua FIRST LAST [trace]
-- A failure is printed with its round. Rounds share a process in groups of 50 from FIRST, so start at that group's
-- first to repeat it; `trace` then prints the calls of the last round.
local run_session = require "tests.fuzz.api.run"

local GROUP = 50
local first, last, failures = math.tointeger(arg[1] or 1), math.tointeger(arg[2] or 1000), 0

for start = first, last, GROUP do
  local status, said = run_session(start, math.min(start + GROUP - 1, last), arg[3])
  failures = failures + (status == 0 and 0 or 1)
  print(status == 0 and "passed to " .. said:gsub("\n", ": ", 1):sub(1, -2) or ("status %d in %s"):format(status, said))
  io.stdout:flush()
end
os.exit(failures == 0, true)
