-- Fails the Nth allocation of each scenario, for each N in turn: allocation_test trials.lua [MOST [SCENARIO]]
-- The scenario must give the right answer or say that memory ran out, and then give the right answer when run again.
-- MOST bounds the trials of one scenario in each way of failing, which are then spread evenly; "all" is no bound.
local failing = require "failing"
local nested = require "nn.nested"
local scenarios = require "tests.allocation.scenarios"
local torch = require "torch"

local MOST, ONLY = arg[1] == "all" and math.maxinteger or math.tointeger(arg[1] or 6), arg[2]
local C, LUA, THREAD, EVER = 1, 2, 4, 1 << 40
local WAYS = {
  { name = "threads", kinds = THREAD, further = EVER, share = 1 },
  { name = "one of C's", kinds = C, further = 0, share = 8 },
  { name = "one of Lua's", kinds = LUA, further = 1, share = 1 },
  { name = "all from one on", kinds = C | LUA | THREAD, further = EVER, share = 1 },
}

local function is_about_memory(problem)
  local text = tostring(problem)
  if text:find "is broken" then return false end
  return text:find "memory" or text:find "cannot start a loader worker"
    -- Lua's search for a module does not ask why it could not open a file.
    or text:find "module '[%w.]+' not found" or text:find "cannot copy or share field .* of upvalue 'torch'"
end

local function in_use()
  for _ = 1, 2 do collectgarbage() end -- what a finalizer frees may have a finalizer
  return torch.memory().used
end

local function try_way(name, way, compute, tidy, expected)
  local requests = failing.call(way.kinds, 0, 0, compute)
  local trials, refused = math.min(requests, MOST * 1.0 * way.share) // 1, 0
  for trial = 0, trials - 1 do
    if trial % 10 == 9 then collectgarbage() end -- Lua's collections in an emergency put off the finalizers
    tidy()
    local n = math.tointeger(1 + trial * requests // trials)
    local _, ok, result = failing.call(way.kinds, n, n + way.further, compute)
    local where = ("%s, failing %s at %d: "):format(name, way.name, n)
    assert(ok or is_about_memory(result), where .. tostring(result))
    assert(not ok or nested.equal(expected, result), where .. "a wrong answer")
    refused = refused + (ok and 0 or 1)
    tidy()
    ok, result = pcall(compute)
    assert(ok, where .. "afterwards " .. tostring(result))
    assert(nested.equal(expected, result), where .. "afterwards a wrong answer")
  end
  if requests > 0 then
    print(("%s, failing %s: %d of %d, %d refused"):format(name, way.name, trials, requests, refused))
  end
  return refused
end

local function try_scenario(name)
  torch.manualSeed(1)
  local compute, tidy = scenarios[name]()
  local expected, refused = nested.map(compute(), function(x) return x:clone() end), 0
  tidy = tidy or function() end
  for _, way in ipairs(WAYS) do
    tidy()
    refused = refused + try_way(name, way, compute, tidy, expected)
  end
  tidy()
  assert(not debug.gethook(), name .. ": a debug hook has stayed on")
  assert(refused > 0, name .. ": no failure was noticed")
end

for _, name in ipairs(nested.keys(scenarios)) do
  if name:find(ONLY or "", 1, true) then
    local before = in_use()
    try_scenario(name)
    assert(in_use() <= before, ("%s: %d bytes of tensors have leaked"):format(name, in_use() - before))
  end
end
