-- What a transform takes with it to a worker.
local data = require "data"
local mistake = require "nnlua.mistake"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"

-- The first value that `transform` gives for each sample, on one worker.
local function in_worker(transform, samples)
  local sampler = data.SequentialSampler { batchSize = 99 }
  local loader <close> = data.Loader { samples = samples or 1, transform = transform, sampler = sampler, workers = 1 }
  return loader:batches()():totable()
end

local function failure_of(...) return tostring(select(2, pcall(in_worker, ...))) end

describe("a worker", function()
  it("reads samples from a list or an array", function()
    local list = data.List { path = { "a", "bcd" }, id = { 10, 20 } }
    assert.same({ 11, 23 }, in_worker(function(sample) return sample.id + #sample.path end, list))
    assert.same({ 20, 10 }, in_worker(function(n) return list[3 - n].id end, 2))
    assert.same({ { 1, 1 } }, in_worker(function(sample) return sample.x end, { { x = torch.ones(2) } }))
  end)

  it("gets copies of tables, with their cycles and exact values", function()
    local t = { [false] = 0.1, [2.5] = math.mininteger, text = "a\0b" }
    t.self, t[t] = t, true
    local function transform()
      t.text = t.self[t] and t[false] == 0.1 and t[2.5] == math.mininteger and t.text .. "c"
      return #t.text
    end
    assert.same({ 4, 5 }, in_worker(transform, 2))
    assert.equal("a\0b", t.text)
  end)

  it("gets functions that recurse and share upvalues", function()
    local calls = 0
    local function factorial(n)
      calls = calls + 1
      return n < 2 and 1 or n * factorial(n - 1)
    end
    assert.same({ 24 + 4 }, in_worker(function() return factorial(4) + calls end))
  end)

  it("gets objects of the user's classes", function()
    local Shift = torch.class "data.Shift"
    function Shift:__init(by) self.by = by end
    function Shift:apply(n) return n + self.by end
    local Twice = torch.class("data.Twice", "data.Shift")
    function Twice:twice(n) return self:apply(self:apply(n)) end
    local object = Twice(10)
    assert.same({ 21 }, in_worker(function(n) return torch.type(object) == "data.Twice" and object:twice(n) end))
  end)

  it("gets its own modules, and their functions", function()
    local floor, ones, count = math.floor, torch.ones, select
    local function transform() return rawequal(torch, require "torch") and ones(1):mul(floor(2.5) + count("#", 1)) end
    assert.same({ { 3 } }, in_worker(transform))
  end)

  it("reads tensors in place and cannot write them", function()
    local weights = torch.range(1, 500000)
    local before = torch.memory().used
    local result = in_worker(function() return torch.LongTensor { weights[7], torch.memory().used } end)[1]
    assert.equal(7, result[1])
    assert.is_true(result[2] < before + 100000)
    assert.matches("read%-only", failure_of(function() return weights:narrow(1, 1, 2):fill(0) end))
    assert.equal(2, weights:mul(2)[1])
  end)

  it("is refused anything else, by name", function()
    local settings, lines = { log = io.stderr }, ("a"):gmatch "."
    local function helper() return settings end
    local ok, failure = pcall(in_worker, function() return helper() end)
    assert.is_true(not ok and mistake.is(failure))
    assert.equal("loader workers cannot copy or share field 'log' of upvalue 'settings' of upvalue 'helper' of "
      .. "the transform: it is a FILE*", tostring(failure))
    assert.matches("upvalue 'lines' of the transform: it is a C function", failure_of(function() return lines() end))
  end)
end)

describe("a script's transform", function()
  local function run(prelude, body, folder)
    return program.run { cwd = folder, "-e", prelude .. ([[;
      local sampler = data.SequentialSampler { batchSize = 1 }
      local loader = data.Loader { samples = 1, sampler = sampler, workers = 1, transform = function() %s end }
      io.write(loader:batches()():sum() // 1 | 0)]]):format(body) }
  end

  it("uses the libraries and the script's globals", function()
    local prelude = "side = 3; function square() return torch.ones(side, side) end"
    assert.same({ 0, "9", "" }, { run(prelude, "return image.hflip(square())") })
  end)

  it("fails on a global that cannot travel only if it reads it", function()
    local prelude = "local t = { 5 }; log = { t, io.stderr }; other = { log = t }"
    assert.same({ 0, "5", "" }, { run(prelude, "return other.log[1]") })
    local status, _, errors = run(prelude, "return #log")
    assert.equal(1, status)
    assert.matches("^nnlua: loader workers cannot copy or share field '2' of the global 'log'[^\n]*\n$", errors)
  end)

  it("finds modules on the script's path, and keeps what the script added to one", function()
    local folder = scratch.folder()
    scratch.write(folder .. "/lib/own.lua", "return { base = 40 }")
    local prelude = [[package.path = package.path .. ";lib/?.lua"
      local own = require "own"; function own.two() return 2 end; local two = own.two]]
    assert.same({ 0, "42", "" }, { run(prelude, "return own.base + two()", folder) })
  end)

  it("reports a module that fails in the worker", function()
    local folder = scratch.folder()
    scratch.write(folder .. "/picky.lua", "assert(allowed, 'not here'); return {}")
    local status, _, errors = run("allowed = true; local picky = require 'picky'", "return #picky", folder)
    assert.equal(1, status)
    assert.matches("a loader worker could not start: .*not here", errors)
  end)
end)
