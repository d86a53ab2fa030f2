local core = require "data.core"
local data = require "data"
local mistake = require "nnlua.mistake"
local parcel = require "data.parcel"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

torch.setnumthreads(4) -- which caps the workers

local function in_order(workers, count, size, transform)
  local sampler = data.SequentialSampler { batchSize = size }
  return data.Loader { samples = count, transform = transform, sampler = sampler, workers = workers }
end

local function random_loader(workers, seed)
  return data.Loader {
    samples = 23, sampler = data.ShuffleSampler { batchSize = 5 }, workers = workers, seed = seed or 1,
    transform = function(number) return number, torch.rand(2), math.random(1 << 40) end,
  }
end

-- The rest of the epoch, or its next `limit` batches, as plain data.
local function take(loader, limit)
  local batches = {}
  for numbers, floats, integers in loader:batches() do
    batches[#batches + 1] = { numbers:totable(), floats and floats:totable(), integers and integers:totable() }
    if #batches == limit then break end
  end
  return batches
end

local function failure_of(loader) return select(2, pcall(take, loader)) end

local reference = random_loader(0)
local first_epoch, second_epoch = take(reference), take(reference)

for _, workers in ipairs { 0, 1, 3 } do
  describe(("a loader with %d workers"):format(workers), function()
    it("stacks tensors, integers and floats", function()
      local loader <close> = in_order(workers, 3, 3, function(n)
        return torch.ByteTensor { { n, 0 }, { 9, n } }:t(), n << 60, n / 2
      end)
      local bytes, integers, floats = loader:batches()()
      assert.same({ "byte", "long", "float" }, { bytes:dtype(), integers:dtype(), floats:dtype() })
      assert.same({ { 3, 9 }, { 0, 3 } }, bytes[3]:totable())
      assert.same({ 1 << 60, 2 << 60, 3 << 60 }, integers:totable())
      assert.same({ 0.5, 1, 1.5 }, floats:totable())
    end)

    it("stacks tensors of any strides into one that has views", function()
      local x = torch.range(1, 24):view(3, 2, 4)
      local strided = x:transpose(1, 3):clone():transpose(1, 3)
      local loader <close> = in_order(workers, 6, 3, function(n) return n % 2 == 0 and x or strided end)
      for images in loader:batches() do assert.is_true(images:view(3, 24):equal(x:view(24):expand(3, 24))) end
    end)

    it("takes a callable object as the transform", function()
      local times = setmetatable({ factor = 3 }, { __call = function(self, n) return self.factor * n end })
      assert.same({ { { 3, 6 } } }, take(in_order(workers, 2, 2, times)))
    end)

    it("gives the same bits as any other, epoch after epoch", function()
      local loader <close> = random_loader(workers)
      assert.same(first_epoch, take(loader))
      assert.same(second_epoch, take(loader))
    end)

    it("counts batches and epochs", function()
      local loader <close> = random_loader(workers)
      local counts = {}
      for _ in loader:batches() do
        table.insert(counts, loader:epoch() .. ":" .. loader:position() .. "/" .. #loader)
      end
      assert.same({ "1:1/5", "1:2/5", "1:3/5", "1:4/5", "1:5/5" }, counts)
      assert.same({ epoch = 2, position = 0 }, loader:state())
    end)

    it("carries on after a break, a close or a restored state", function()
      local loader <close> = random_loader(workers)
      assert.same({ first_epoch[1] }, take(loader, 1))
      assert.same({ first_epoch[2] }, take(loader, 1))
      local state = loader:state()
      loader:close()
      assert.same({ first_epoch[3] }, take(loader, 1))
      loader:loadState { epoch = 2, position = 3 }
      assert.same({ second_epoch[4] }, take(loader, 1))
      loader:loadState(state)
      assert.same({ table.unpack(first_epoch, 3) }, take(loader))
    end)

    it("ends an epoch that was saved at its last batch", function()
      local loader <close> = random_loader(workers)
      loader:loadState { epoch = 1, position = 5 }
      assert.same({}, take(loader))
      assert.same(second_epoch, take(loader))
    end)

    it("never reuses a batch's memory", function()
      local loader <close> = in_order(workers, 8, 1, function(n) return torch.zeros(20000):fill(n) end)
      local kept = {}
      for batch in loader:batches() do kept[#kept + 1] = batch:add(1) end
      for n = 1, 8 do assert.same({ n + 1, n + 1 }, { kept[n]:min(), kept[n]:max() }) end
    end)

    it("leaves the caller's generators alone, even after an error", function()
      local function draws(between)
        torch.manualSeed(5)
        math.randomseed(5)
        between()
        return { torch.uniform(0, 1), math.random() }
      end
      assert.same(draws(function() end), draws(function()
        take(random_loader(workers))
        failure_of(in_order(workers, 2, 2, function() error "no" end))
      end))
    end)

    it("raises the first bad sample's mistake at its batch, each time", function()
      local loader <close> = in_order(workers, 12, 4, function(n)
        for _ = 1, n == 6 and 1e6 or 0 do end -- so that later samples fail sooner
        if n >= 6 then mistake.raise("sample %d is 100%% bad", n) end
        return n
      end)
      for _ = 1, 2 do
        local failure = failure_of(loader)
        assert.is_true(mistake.is(failure))
        assert.equal("sample 6 is 100% bad", tostring(failure))
        assert.equal(1, loader:position())
      end
    end)

    it("puts a stand-in in a bad sample's place, with that place's randomness, or leaves it out", function()
      local met, found = {}, {}
      local function transform(n) return n % 4 == 2 and mistake.raise("bad %d", n) or n, math.random(1 << 40) end
      local loader <close> = data.Loader {
        samples = 10, sampler = data.SequentialSampler { batchSize = 3 }, workers = workers, transform = transform,
        rescue = function(failure)
          met[#met + 1] = table.concat(failure.tried, ">") .. " " .. tostring(failure.problem)
          return failure.tried[1] == 2 and ({ 6, 9 })[#failure.tried] or nil
        end,
      }
      local draws = take(in_order(0, 10, 10, function() return math.random(1 << 40) end))[1][1]
      for numbers, drawn in loader:batches() do
        assert.same(numbers:totable(), loader:numbers())
        found[loader:position()] = { numbers:totable(), drawn[2] }
      end
      assert.same({ { { 1, 9, 3 }, draws[2] }, { { 4, 5 }, draws[5] }, { { 7, 8, 9 }, draws[8] } }, found)
      assert.same({ "2 bad 2", "2>6 bad 6", "6 bad 6", "10 bad 10" }, met)
    end)

    it("points at the line of any other error", function()
      local failure = failure_of(in_order(workers, 4, 4, function(n) return n + {} end))
      assert.matches("loader_spec.lua:%d+: attempt to perform arithmetic", failure)
    end)

    it("names a sample that does not fit its batch", function()
      local cases = {
        ["value 1 of sample 3 is a float tensor of size 5, but that of sample 1 is a float tensor of size 2"] =
          function(n) return torch.zeros(n < 3 and 2 or n + 2) end,
        ["value 2 of sample 2 is one float, but that of sample 1 is one long"] =
          function(n) return n, n == 1 and 1 or 0.5 end,
        ["sample 2 has 2 values, but sample 1 has 1"] = function(n) return table.unpack({ 1, 2, 3, 4 }, 1, n) end,
        ["sample 1: value 2 must be a number or a tensor"] = function(n) return n, "text" end,
        ["sample 1: expected 1 to 16 values"] = function() end,
      }
      for message, transform in pairs(cases) do
        local failure = failure_of(in_order(workers, 4, 4, transform))
        assert.is_true(mistake.is(failure))
        assert.matches(message, tostring(failure), 1, true)
      end
    end)
  end)
end

describe("a loader", function()
  it("draws afresh for each sample, epoch and seed", function()
    local seen, count = {}, 0
    for _, epoch in ipairs { first_epoch, second_epoch, take(random_loader(0, 2)) } do
      for _, batch in ipairs(epoch) do
        for slot, integer in ipairs(batch[3]) do seen[integer], seen[batch[2][slot][1]] = true, true end
      end
    end
    for _ in pairs(seen) do count = count + 1 end
    assert.equal(2 * 3 * 23, count)
    assert.are_not.same(first_epoch[1][1], second_epoch[1][1])
  end)

  it("draws the same whatever the batch size", function()
    local function transform() return torch.rand(1) end
    assert.same(take(in_order(0, 4, 4, transform))[1][1][4], take(in_order(0, 4, 3, transform))[2][1][1])
  end)

  it("refuses a state that does not fit", function()
    local loader = random_loader(0)
    local function refusal(state) return tostring(select(2, pcall(loader.loadState, loader, state))) end
    assert.matches("after batch 6 of epoch 1, which has only 5", refusal { epoch = 1, position = 6 })
    assert.matches("from epoch 0, batch nil", refusal { epoch = 0 })
    assert.same({ epoch = 1, position = 0 }, loader:state())
  end)

  it("checks a sampler of the user's", function()
    local sampler = { plan = function(_, count) return { { 1 }, { count + 1 } } end }
    local loader = data.Loader { samples = 2, transform = math.abs, sampler = sampler }
    assert.matches("batch 2 has sample 3, outside 1 to 2", failure_of(loader))
  end)

  it("works no more than two batches ahead", function()
    local log = scratch.folder() .. "/"
    local loader <close> = in_order(4, 100, 4, function(n) return n, io.open(log .. n, "w"):close() and 0 end)
    take(loader, 1)
    repeat until io.open(log .. 12)
    os.execute "sleep 0.05"
    assert.is_nil((io.open(log .. 13)))
  end)
end)

describe("a loader's workers", function()
  it("take the whole thread budget only while the caller waits", function()
    local log = scratch.folder() .. "/"
    local function exists(name) return sys.isFile(log .. name) end
    local function await(name)
      while not exists(name) do sys.sleep(0.005) end
    end
    local crew = core.Crew(8, parcel.pack {
      { name = "the samples", value = 8 },
      { name = "the transform", value = function(n) return io.open(log .. n, "w"):close() and await "end" or n end },
    }, {}, package.path, package.cpath)
    local batch <close> = core.Batch({ 1, 2, 3, 4, 5, 6, 7, 8 }, 1, 1, 1)
    local function begun_after(number)
      await(number)
      sys.sleep(0.1)
      return #sys.list(log)
    end
    crew:submit(batch)
    assert.equal(3, begun_after(3))
    repeat crew:take(batch) until exists(4)
    assert.equal(4, begun_after(4))
    scratch.write(log .. "end")
    crew:close()
  end)
end)

describe("a program whose workers are busy", function()
  local function run(transform, ending)
    return program.run { "-e", ([[
      local loader = data.Loader { samples = 99, sampler = data.SequentialSampler { batchSize = 2 }, workers = 2,
        transform = function(n) if n > 2 then %s end return n end }
      for _ in loader:batches() do %s end]]):format(transform, ending) }
  end
  local spin = "while true do pcall(function() while true do torch.rand(99, 99):mul(2) end end) end"

  it("can end", function() assert.same({ 0, "", "" }, { run(spin, "break") }) end)

  it("can call os.exit", function() assert.same({ 3, "", "" }, { run(spin, "os.exit(3)") }) end)

  it("can be interrupted while it waits", function()
    local status, _, errors = run(spin, "os.execute('(sleep 0.2; kill -INT $PPID) &')")
    assert.are_not.equal(0, status)
    assert.matches("interrupted", errors)
  end)

  it("is not ended by one of them", function()
    local status, _, errors = run("os.exit(0)", "")
    assert.equal(1, status)
    assert.matches("on sample 3: .* a loader worker cannot end the program", errors)
  end)
end)

it("frees what a worker has kept for some samples and then dropped", function()
  local recent = {}
  local loader <close> = in_order(1, 2000, 2000, function(n)
    table.insert(recent, ("x"):rep(2048) .. n)
    if #recent > 8 then table.remove(recent, 1) end
    return collectgarbage "count"
  end)
  local kilobytes = loader:batches()()
  assert.is_true(kilobytes:max() < 2 * kilobytes[1], ("from %g to %g KB"):format(kilobytes[1], kilobytes:max()))
end)

it("stops the threads of a loader that is collected", function()
  local function threads() return tonumber(scratch.read("/proc/self/status"):match "Threads:%s*(%d+)") end
  collectgarbage()
  local before = threads()
  for _ = 1, 10 do take(random_loader(3), 1) end
  collectgarbage()
  local deadline = os.time() + 10 -- a thread is counted for a moment after its work ends
  repeat until threads() <= before or os.time() > deadline
  assert.is_true(threads() <= before)
end)

describe("data.SyntheticLoader", function()
  it("counts and resumes like a loader", function()
    local loader <close> = data.SyntheticLoader { length = 3, batch = function() return torch.ones(1) end }
    assert.equal(3, #loader)
    loader:loadState { epoch = 4, position = 1 }
    assert.same({ { { 1 } }, { { 1 } } }, take(loader))
    assert.same({ epoch = 5, position = 0 }, loader:state())
  end)
end)
