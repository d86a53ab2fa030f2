-- Fails the Nth allocation of each scenario, for each N in turn: allocation_test trials.lua [MOST [SCENARIO [WAY]]]
-- The scenario must give the right answer or say that memory ran out, and then give the right answer when run again.
-- MOST bounds the trials of one scenario in each way of failing, which are then spread evenly; "all" is no bound.
-- SCENARIO and WAY choose those with these words in their names.
local failing = require "failing"
local kinds = require "tests.allocation.kinds"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local scenarios = require "tests.allocation.scenarios"
local torch = require "torch"

local MOST = arg[1] == "all" and math.huge or math.tointeger(arg[1] or 6)
local ONLY, ONLY_WAY = arg[2] or "", arg[3] or ""
local SEEKS_LEAKS = arg[1] ~= nil -- in each forked trial, which is too slow for the tests
local C = kinds.OWN | kinds.LIBRARY
local WAYS = {
  { name = "threads", kinds = kinds.THREAD, further = kinds.EVER, share = 1 },
  { name = "one of C's", kinds = C, further = 0, share = 8 },
  { name = "one of Lua's", kinds = kinds.LUA, further = 1, share = 1 },
  { name = "all from one on", kinds = C | kinds.LUA | kinds.THREAD, further = kinds.EVER, share = 1 },
}

-- A refused thread is EAGAIN, whether it is memory or a limit on threads that has run out.
local function has_right_reason(problem)
  local text = tostring(problem)
  if text:find "is broken" or text:find "damaged" then return false end
  return mistake.isLackOfMemory(problem) or text:find "cannot start a loader worker"
end

local function in_use()
  for _ = 1, 2 do collectgarbage() end -- what a finalizer frees may have a finalizer
  return torch.memory().used
end

local function fault_in(case, ok, result)
  if ok then return not nested.equal(case.expected, result) and "a wrong answer" or nil end
  return not has_right_reason(result) and tostring(result) or nil
end

local function fault_afterwards(case)
  case.tidy()
  local ok, result = pcall(case.compute)
  local fault = not ok and tostring(result) or fault_in(case, ok, result)
  return fault and "afterwards " .. fault
end

local function verdict_on(case, way, n, ok, fault)
  if not fault then return ok and "right" or "refused" end
  io.stderr:write(("%s, failing %s at %d: %s\n"):format(case.name, way.name, n, fault))
  return "wrong"
end

-- These two return the counts of the verdicts "right", "refused" and "wrong".

local function replay(case, way, trials, requests)
  local counts = { right = 0, refused = 0, wrong = 0 }
  for trial = 0, trials - 1 do
    if trial % 10 == 9 then collectgarbage() end -- Lua's collections in an emergency put off the finalizers
    case.tidy()
    local n = 1 + trial * requests // trials
    local _, ok, result = failing.call(way.kinds, n, n + way.further, case.compute)
    local verdict = verdict_on(case, way, n, ok, fault_in(case, ok, result) or fault_afterwards(case))
    counts[verdict] = counts[verdict] + 1
  end
  return counts.right, counts.refused, counts.wrong
end

local function fork(case, way, trials, requests)
  case.tidy()
  local before = in_use()
  failing.forkNext(trials, requests, way.further)
  local _, ok, result = failing.call(way.kinds, 0, 0, case.compute)
  if not failing.trial() then
    assert(ok and not fault_in(case, ok, result), "the trials have disturbed their parent")
    return failing.verdicts()
  end
  local fault = fault_in(case, ok, result)
  case.tidy()
  local has_leaked = not case.ends and torch.memory().used > before and in_use() > before
  fault = fault or has_leaked and "tensors have leaked"
  failing.endTrial(verdict_on(case, way, failing.trial(), ok, fault), SEEKS_LEAKS)
end

local function try_way(case, way)
  if not way.name:find(ONLY_WAY, 1, true) then return 0, 0 end
  case.tidy()
  local requests = failing.call(way.kinds, 0, 0, case.compute)
  if requests == 0 then return 0, 0 end
  local trials = math.ceil(math.min(requests, MOST * way.share / (case.cost or 1)))
  local right, refused, wrong = (case.forks and fork or replay)(case, way, trials, requests)
  print(("%s, failing %s: %d of %d, %d refused%s"):format(case.name, way.name, right + refused + wrong, requests,
    refused, wrong > 0 and (", %d WRONG"):format(wrong) or ""))
  io.stdout:flush()
  return refused, wrong
end

local function try_scenario(name)
  torch.manualSeed(1)
  local compute, options = scenarios[name]()
  local case = setmetatable({ name = name, compute = compute }, { __index = options })
  case.tidy = case.tidy or function() end
  case.tidy()
  case.expected = nested.map(compute(), function(x) return x:clone() end)
  local refused, wrong = 0, 0
  for _, way in ipairs(WAYS) do
    local more_refused, more_wrong = try_way(case, way)
    refused, wrong = refused + more_refused, wrong + more_wrong
  end
  case.tidy()
  failing.freeModel()
  assert(not debug.gethook(), name .. ": a debug hook has stayed on")
  assert(refused > 0 or ONLY_WAY ~= "", name .. ": no failure was noticed")
  return wrong
end

local tried, wrong = 0, 0
for _, name in ipairs(nested.keys(scenarios)) do
  if name:find(ONLY, 1, true) then
    local before = in_use()
    tried, wrong = tried + 1, wrong + try_scenario(name)
    assert(in_use() <= before, ("%s: %d bytes of tensors have leaked"):format(name, in_use() - before))
  end
end
assert(tried > 0, "no scenario has that name")
assert(wrong == 0, wrong .. " trials went wrong")
