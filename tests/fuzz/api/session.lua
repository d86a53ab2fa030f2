-- Rounds of random calls, in this process and its current folder: nnlua session.lua FIRST LAST [trace]
-- Any error will do for an answer. A crash will not, nor a result that depends on how an argument lies in memory, nor
-- a state that fails to compute afterwards.
local Lambda = require "tests.support.lambda"
local catalogue = require "tests.fuzz.api.catalogue"
local examples = require "tests.fuzz.api.examples"
local nested = require "nn.nested"
local nn = require "nn"
local nn_core = require "nn.core"
local optim = require "optim"
local profiler = require "profiler"
local torch = require "torch"
local values = require "tests.fuzz.api.values"

local FIRST, LAST, TRACES = math.tointeger(arg[1]), math.tointeger(arg[2]), arg[3]
local INSTRUCTIONS = 300000 -- after which a call is interrupted, as a user would one that counts to 2^46
local pick, exit = values.pick, os.exit

os.exit = function() error "a script would end here" end -- luacheck: ignore 122
package.loaded["sys.download"] = function() return nil, "the search stays off the network" end
require("sys.core").sleep = function() end -- so that a long wait counts its instructions, and is interrupted

local calls, successes, comparisons = 0, 0, 0
local reached = {} -- for each public name that was called, whether it has given a result
local active = {} -- the arguments of the running calls
local finalizing = false

local function show(value)
  if not torch.isTensor(value) then return type(value) == "number" and tostring(value) or torch.type(value) end
  return ("%s[%s/%s]"):format(value:dtype(), table.concat(value:size(), "x"), table.concat(value:stride(), ","))
end

local function describe(name, arguments)
  local words = {}
  for i = 1, arguments.n do words[i] = select(2, pcall(show, arguments[i])) end
  return ("%s(%s)"):format(name, table.concat(words, ", "))
end

local function interrupt() error "interrupted!" end

-- Returns what pcall does, packed.
local function invoke(entry, arguments)
  if TRACES then io.stderr:write(("  "):rep(#active), describe(entry.name, arguments), "\n") end
  local depth, had_hook = #active, debug.gethook()
  active[depth + 1] = arguments
  if not had_hook then debug.sethook(interrupt, "", INSTRUCTIONS) end
  local results = table.pack(pcall(entry.fn, table.unpack(arguments, 1, math.min(arguments.n, entry.most or 99))))
  if not had_hook then debug.sethook() end
  for i = #active, depth + 1, -1 do active[i] = nil end
  calls = calls + 1
  successes = successes + (results[1] and 1 or 0)
  if entry.public then reached[entry.public.name] = reached[entry.public.name] or results[1] end
  return results
end

local function try(name, fn, ...)
  local results = invoke({ name = name, fn = fn }, table.pack(...))
  return results[1] and results[2] or nil
end

-- These tell or change how a tensor lies, or give what no argument decides.
local SEES_MEMORY = {}
for name in ([[stride storageOffset isContiguous isSetTo wholeStorage storage resize resizeAs empty strided version seed
  tic toc clock time maxResident __gc __close]]):gmatch "%S+" do SEES_MEMORY[name] = true end

local function is_comparable(entry, arguments)
  local library = entry.name:match "^%a+"
  if #active > 0 or nn_core.isRecording() or SEES_MEMORY[entry.name:match "[%w_]+$"] then return false end
  if not (library == "torch" or library == "image" or library == "vision" or entry.name:find "^nn%.core") then
    return false
  end
  local storages = {}
  for i = 1, arguments.n do
    local value = arguments[i]
    if torch.isTensor(value) then
      local open, storage = pcall(nn_core.storageIdentity, value)
      if not open or storages[storage] then return false end
      storages[storage] = true
    elseif type(value) == "userdata" or type(value) == "function" or type(value) == "table" and getmetatable(value) then
      return false
    end
  end
  return next(storages) ~= nil
end

local function differ(a, b)
  if type(a) == "number" and type(b) == "number" then a, b = torch.tensor(a, "double"), torch.tensor(b, "double") end
  if not (torch.isTensor(a) and torch.isTensor(b)) then return false end
  if not a:isSameSizeAs(b) or a:dtype() ~= b:dtype() then return true end
  if a:nElement() == 0 or a:nElement() > 2000 then return false end
  a, b = a:double(), b:double()
  return (a - b):abs():gt(torch.abs(a):max() * 0.02 + 1e-4):any()
end

-- The same call on dense copies is the oracle.
local function invoke_and_compare(entry, arguments)
  local copies, random, call = { n = arguments.n }, torch.getRNGState(), describe(entry.name, arguments)
  for i = 1, arguments.n do copies[i] = torch.isTensor(arguments[i]) and arguments[i]:clone() or arguments[i] end
  local before = calls
  local expected = invoke(entry, copies)
  torch.setRNGState(random)
  local results = invoke(entry, arguments)
  if expected[1] and results[1] and calls == before + 2 then
    comparisons = comparisons + 1
    if select(2, pcall(differ, expected[2], results[2])) == true then
      io.stderr:write(call, " differs from the same call on copies\n")
      exit(1)
    end
  end
  return results
end

-- An argument that is named as wrong is replaced, so that calls get deeper than their first check.
local function call(entry, arguments)
  if finalizing and (not entry.inC or entry.name:find "__gc") then return end -- no hook could end a loop there
  for _ = 1, 4 do
    local compares = not finalizing and math.random(3) == 1 and is_comparable(entry, arguments)
    local results = (compares and invoke_and_compare or invoke)(entry, arguments)
    if results[1] then
      for i = 2, results.n do values.keep(results[i]) end
      return results[2]
    end
    local wrong = type(results[2]) == "string" and math.tointeger(results[2]:match "bad argument #(%d+)")
    if not wrong or wrong > 12 then return end
    arguments[wrong], arguments.n = values.any(), math.max(arguments.n, wrong)
  end
end

local function with_any(...)
  local arguments = table.pack(...)
  for _ = 1, math.random(0, 4) do
    arguments.n = arguments.n + 1
    arguments[arguments.n] = values.any()
  end
  return arguments
end

-- Half the calls of a public function have arguments of the types that it asks for.
local function call_with(entry, first)
  if not entry.public or math.random(2) == 1 then return call(entry, with_any(first)) end
  local arguments = entry.isMethod and table.pack(first) or table.pack()
  for _, param in ipairs(entry.public.params) do
    arguments.n = arguments.n + 1
    arguments[arguments.n] = values.ofType(param.type, finalizing and {} or examples.objects)
  end
  return call(entry, arguments)
end

local function call_method(object)
  local methods = catalogue.methodsOf(object)
  if type(object) == "function" then methods = { { name = "a returned function", fn = object } } end
  if #methods > 0 then return call_with(pick(methods), object) end
end

local function call_function()
  return call_with(pick(pick(catalogue.libraries)), math.random(2) == 1 and pick(values.tensors) or values.any())
end

local EXAMPLES, OBJECTS = nested.keys(examples.calls), nested.keys(examples.objects)

local function spoil_example(name)
  name = name or pick(EXAMPLES)
  local arguments = table.pack(select(2, pcall(examples.calls[name])))
  local entry = catalogue.named(name, arguments[1])
  for _ = 1, arguments.n > 0 and math.random(0, 2) or 0 do
    local place = math.random(arguments.n)
    arguments[place] = values.like(arguments[place])
  end
  return call(entry, arguments)
end

-- Chance alone takes thousands of rounds to reach each method of each class.
local function call_every_method(name)
  local object = examples.objects[name]()
  for _, entry in ipairs(catalogue.methodsOf(object)) do call_with(entry, object) end
end

local function close(value)
  local class = debug.getmetatable(value)
  local method = class and (not finalizing and math.random(2) == 1 and class.__gc or class.__close)
  if method then try("closing", method, value) end
end

local act

function values.mischief()
  if #active == 0 or #active > 3 then return end
  local arguments = active[#active]
  local victim = arguments[math.random(math.max(1, arguments.n))]
  pick {
    close, call_method, act, function() end,
    function() try("set", function() victim:set(values.newTensor()) end) end,
    function() try("resize", function() victim:resize(40, 40) end) end,
  }(victim)
end

local function some_acts()
  for _ = 1, 4 do act() end
  return { pick(values.tensors), pick(values.tensors) }
end

local Written = torch.class("tests.Written", "nn.Module", {})
function Written.updateOutput(_, x) return some_acts() and x end
function Written.updateGradInput(_, _, gradient) return some_acts() and gradient end

local function train(module)
  local input, target = math.random(5) > 1 and pick(values.tensors) or values.any(), pick(values.tensors)
  if math.random(4) == 1 then
    local adder = pick { "addInputHook", "addForwardHook", "addBackwardHook" }
    try(adder, function() module[adder](module, function() values.mischief() end) end)
  end
  local output = try(torch.type(module) .. ":forward", module.forward, module, input, target)
  values.keep(output)
  if math.random(3) == 1 then act() end
  if math.random(4) == 1 then try("backward", module.backward, module, input, values.any()) end
  values.keep(try("backward", module.backward, module, input, type(output) == "number" and target or output))
  local optimizer = math.random(2) == 1 and try("an optimizer", optim[pick(optim.names())], module)
  if optimizer then
    try("step", optimizer.step, optimizer)
    call_method(optimizer)
    try("step", optimizer.step, optimizer)
  end
  call_method(module)
  try("assigning", function() module[pick(values.KEYS)] = values.any() end)
end

local function train_new_module()
  local module = call_with(pick(catalogue.classes), pick { 2, 2, values.any() })
  for _ = 1, nn_core.isModule(module) and 3 or 0 do train(module) end
end

-- Its model is public, so a script can do anything to that between two questions.
local function use_predictor()
  local model = examples.predictor().model
  values.keep(pick(model:namedParameters()).value)
  pick { call_method, train, values.keep }(model)
  spoil_example(pick { "nnlua.Predictor:predict", "nnlua.Predictor:predictContent" })
end

local function act_inside_forward()
  train(Lambda(function(x)
    values.keep(x)
    values.keep(nn.Parameter(torch.ones(2, 2)))
    return math.random(4) == 1 and Written():forward(some_acts()) or some_acts()
  end))
end

local function act_in_coroutine()
  local thread = coroutine.create(some_acts)
  coroutine.resume(thread)
  act()
  pick { coroutine.resume, coroutine.close, type }(thread)
end

-- Its finalizer runs at some later allocation, and brings back an object that has been finalized too.
local function leave_garbage()
  setmetatable({ values.newTensor(), (select(2, pcall(examples.objects[pick(OBJECTS)]))) }, {
    __gc = function(dead)
      finalizing = true
      for _, value in ipairs(dead) do values.keep(value) end
      pcall(values.mischief)
      finalizing = false
    end,
  })
end

local ACTS = {}
for _, share in ipairs {
  { 12, call_function }, { 8, spoil_example }, { 12, function() call_method(pick(values.tensors)) end },
  { 6, function() call_method(pick(values.objects)) end }, { 4, function() values.keep(values.newTensor()) end },
  { 2, train_new_module }, { 1, act_inside_forward }, { 1, act_in_coroutine }, { 1, leave_garbage },
  { 1, use_predictor },
} do
  for _ = 1, share[1] do table.insert(ACTS, share[2]) end
end

local depth = 0

function act()
  if depth > 3 then return end
  depth = depth + 1
  pcall(finalizing and call_function or pick(ACTS))
  depth = depth - 1
end

-- After undoing what a script may rightly have set.
local function check_that_it_computes()
  nn.detectAnomaly(false)
  nn_core.watch()
  pcall(profiler.stop)
  torch.setdefaulttensortype "float"
  torch.setnumthreads(1)
  local model, x = nn.Sequential():add(nn.Linear(2, 1)):add(nn.ReLU()), torch.Tensor { { 3, 4 } }
  model:loadState { ["0.weight"] = torch.Tensor { { 1, 2 } }, ["0.bias"] = torch.Tensor { 5 } }
  assert(model:forward(x):item() == 16)
  assert(model:backward(x, torch.ones(1, 1)):equal(torch.Tensor { { 1, 2 } }) and model:get(1).gradWeight:equal(x))
  assert(nn.BatchNormalization(2):state().running_mean, "a new module has no buffers")
end

for round = FIRST, LAST do
  io.stderr:write("round ", round, "\n")
  math.randomseed(round)
  torch.manualSeed(round)
  depth = 0
  values.renew(examples.objects)
  pcall(call_every_method, OBJECTS[round % #OBJECTS + 1])
  for _ = 1, 100 do act() end
  nn_core.watch() -- or each op would call what the round has given it
  values.tensors, values.objects = { torch.ones(1) }, { {} }
  examples.endRound()
  collectgarbage()
  check_that_it_computes()
end
torch.save("tally.safetensors", { calls = calls, successes = successes, comparisons = comparisons, reached = reached })
