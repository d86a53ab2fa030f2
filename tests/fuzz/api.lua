-- Calls the whole Lua API with seeded random arguments, in rounds of about 250 calls:
--   build-asan/nnlua tests/fuzz/api.lua FIRST LAST [trace]
-- It ends with the reference's functions that it did not reach.
-- A failure is printed with its round. Rounds share a process in groups of 50 from FIRST, so start at that group's
-- first to repeat it; `trace` then prints the calls of the last round.
local public = require "tests.fuzz.api.public"
local run_session = require "tests.fuzz.api.run"

local GROUP = 50
local first, last = math.tointeger(arg[1] or 1), math.tointeger(arg[2] or 1000)
local calls, successes, comparisons, failures, reached = 0, 0, 0, 0, {}

for start = first, last, GROUP do
  local stop = math.min(start + GROUP - 1, last)
  local tally, problem = run_session(start, stop, arg[3])
  if tally then
    calls, successes, comparisons = calls + tally.calls, successes + tally.successes, comparisons + tally.comparisons
    for name, succeeded in pairs(tally.reached) do reached[name] = reached[name] or succeeded end
  else
    failures = failures + 1
  end
  print(tally and "passed to round " .. stop or problem)
  io.stdout:flush()
end

local names, missed, only_refused = public.names(), {}, {}
for _, name in ipairs(names) do
  if not reached[name] then table.insert(reached[name] == nil and missed or only_refused, name) end
end
print("never called: " .. table.concat(missed, " "))
print("always refused: " .. table.concat(only_refused, " "))
print(("%d calls, %d results, %d compared with calls on copies"):format(calls, successes, comparisons))
print(("of %d public functions, %d were called and %d gave a result"):format(#names, #names - #missed,
  #names - #missed - #only_refused))
os.exit(failures == 0, true)
