local data = require "data"
local torch = require "torch"

local function grid() return torch.range(1, 6):view(2, 3) end
local function holds(expected, tensor) assert.same(expected, tensor:totable()) end

describe("a tensor", function()
  it("is userdata of five types, which convert", function()
    assert.equal("userdata", type(torch.Tensor(2)))
    for dtype, name in pairs { byte = "Byte", int = "Int", long = "Long", float = "Float", double = "Double" } do
      local x = torch[name .. "Tensor"] { 1, 2 }
      assert.same({ dtype, "torch." .. name .. "Tensor" }, { x:dtype(), torch.type(x) })
      assert.equal(x, x[dtype](x))
      holds({ 1, 2 }, x:double())
    end
    holds({ 1, -1, 0, math.maxinteger }, torch.Tensor { 1.9, -1.9, 0 / 0, 1e30 }:long())
    holds({ math.maxinteger }, torch.LongTensor { math.maxinteger - 1 } + 1)
  end)

  it("is built from sizes and ranges", function()
    holds({ { 0, 0 } }, torch.Tensor(1, 2))
    holds({ 2, 1.5, 1 }, torch.range(2, 1, -0.5))
    holds({ 0, 0.5, 1 }, torch.linspace(0, 1, 3))
    holds({ { 1, 0, 0 }, { 0, 1, 0 } }, torch.eye(2, 3))
    assert.same({ 2, 3 }, #torch.ones(grid():size()))
    assert.same({ 0, 1, 7 }, { torch.tensor(7):dim(), torch.tensor(7):nElement(), torch.tensor(7):item() })
  end)

  it("shares its storage with its views", function()
    local x = grid()
    x:t()[3]:fill(0)
    x:narrow(2, 1, 1):add(10)
    x:view(-1)[2] = -2
    holds({ { 11, -2, 0 }, { 14, 5, 0 } }, x)
    assert.same({ { 1, 3 }, false, 4 }, { x:t():stride(), x:t():isContiguous(), x[2]:storageOffset() })
    x:reshape(6):zero()
    x:clone():zero()
    assert.equal(11, x[{ 1, 1 }])
  end)

  it("is indexed by numbers, ranges, masks and lists", function()
    local x = grid()
    assert.same({ 6, 4 }, { x[-1][-1], x[{ 2, 1 }] })
    holds({ 2, 5 }, x[{ {}, 2 }])
    holds({ { 5, 6 } }, x:sub(2, 2, 2, -1))
    holds({ 5, 6 }, x[x:gt(4)])
    holds({ { 4, 5, 6 } }, x[torch.LongTensor { 2 }])
    holds({ { 1, 1 }, { 1, 2 } }, x:lt(3):nonzero())
    x[{ {}, 1 }] = torch.Tensor { 7, 8 }
    x[x:eq(5)] = 0
    x[x:lt(3)] = torch.Tensor { -1, -2 }
    holds({ { 7, -1, 3 }, { 8, -2, 6 } }, x)
  end)

  it("takes Torch7's three call shapes", function()
    local x, y, z = grid(), torch.Tensor { 1, 0, 1 }, torch.Tensor()
    holds({ { 2, 2, 4 }, { 5, 5, 7 } }, torch.add(x, y))
    assert.equal(z, z:add(x, 2, y))
    holds({ { 3, 2, 5 }, { 6, 5, 8 } }, z)
    holds({ { 6 }, { 15 } }, torch.sum(z, x, 2))
    holds({ { 1, 0, 3 }, { 4, 0, 6 } }, x:cmul(y))
    holds({ { 10, 22 }, { 22, 52 } }, z:mm(x, x:t()))
  end)

  it("adds products in each of Torch7's call shapes", function()
    local a, b = torch.Tensor { { 2 } }, torch.Tensor { { 3 } }
    for _, name in ipairs { "addmm", "addcmul" } do
      local function gives(expected, call)
        local x, z = torch.Tensor { { 10 } }, torch.Tensor { { 0 / 0 } }
        assert.same(expected, { call(x, z):item(), x:item() }, name)
      end
      gives({ 16, 16 }, function(x) return x[name](x, a, b) end)
      gives({ 40, 40 }, function(x) return x[name](x, torch.tensor(5), a, b) end)
      gives({ 50, 50 }, function(x) return x[name](x, 2, 5, a, b) end)
      gives({ 50, 10 }, function(x) return torch[name](2, x, 5, a, b) end)
      gives({ 16, 10 }, function(x) return torch[name](x, a, b) end)
      gives({ 16, 10 }, function(x, z) return z[name](z, x, a, b) end)
      gives({ 40, 10 }, function(x, z) return torch[name](z, x, 5, a, b) and z end)
      gives({ 6, 10 }, function(_, z) return z[name](z, 0, z, 1, a, b) end)
    end
  end)

  it("is tiled", function()
    holds({ { 1, 2, 1, 2 }, { 1, 2, 1, 2 } }, torch.Tensor { 1, 2 }:repeatTensor(2, 2))
    assert.same({ 0, 6 }, grid():repeatTensor({ 0, 2 }):size())
  end)

  it("reads an overlapping operand before it writes", function()
    local x = torch.range(1, 1000)
    x:narrow(1, 2, 999):copy(x:narrow(1, 1, 999))
    assert.same({ 1, 1, 999 }, { x[1], x[2], x[1000] })
    local m = torch.Tensor { { 1, 2 }, { 3, 4 } }
    holds({ { 2, 5 }, { 5, 8 } }, m:add(m:t()))
  end)

  it("promotes types as PyTorch does", function()
    local n = torch.LongTensor { 7, -7 }
    assert.same({ "long", "float", "float", "double", "byte", "float" }, {
      (n * 2):dtype(), (n * 0.5):dtype(), (n / n):dtype(), (n + n:double()):dtype(),
      n:gt(0):dtype(), torch.exp(n):dtype(),
    })
    local two = torch.tensor(2, "double")
    assert.same({ "float", "double" }, { (torch.ones(2) * two / two):dtype(), (n * two):dtype() })
    holds({ 3.5, -3.5 }, n / 2)
    holds({ 1, 2 }, n % 3)
    holds({ 3, -3 }, n:clone():div(2))
    holds({ 0, 0 }, n:clone():div(0))
    holds({ 0 }, torch.ByteTensor { 44 }:eq(300))
    assert.equal(400, torch.ByteTensor { 200, 200 }:sum())
  end)

  it("does not lose a number that its type cannot hold", function()
    local b = torch.ByteTensor { 200 }
    assert.same({ 200, 200, 200, 40000, 1 },
      { torch.clamp(b, -1, 300)[1], torch.cmin(b, 300)[1], (b % 256)[1], b:dot(b), b:dist(b + 1) })
    holds({ 16777217, 0 }, torch.LongTensor { 16777217, 1 }:maskedFill(torch.ByteTensor { 0, 1 }, 0.0))
  end)

  it("sorts stably, with NaN last", function()
    local values, order = torch.Tensor { 2, 0 / 0, -1, 2, -3 }:sort()
    holds({ 5, 3, 1, 4, 2 }, order)
    holds({ -3, -1, 2, 2 }, values:narrow(1, 1, 4))
    holds({ { 3 }, { 3 } }, select(2, grid():max(2)))
    holds({ { 3, 2 }, { 6, 5 } }, (grid():topk(2, true)))
    local largest = torch.Tensor { 1, 0 / 0 }:max()
    assert.is_true(largest ~= largest)
  end)

  it("may be empty", function()
    local none = torch.Tensor(0, 3)
    assert.same({ 0, { 0, 3 }, true }, { none:sum(), (none + 1):size(), none:all() })
    holds({ { 0, 0, 0 }, { 0, 0, 0 }, { 0, 0, 0 } }, none:t() * none)
    holds({}, grid()[grid():gt(9)])
    holds(grid():totable(), torch.cat(torch.Tensor(), grid(), 1))
  end)

  it("keeps its contents when it grows", function()
    holds({ 1, 2, 3, 4, 5, 6, 0 }, grid():resize(7))
    holds({ 2, 4 }, torch.Tensor { 1, 2 }:apply(function(v) return 2 * v end))
  end)

  it("prints readably", function()
    assert.equal(" 1  2  3\n 4  5  6\n[torch.FloatTensor of size 2x3]", tostring(grid()))
    assert.equal("   0.5000       nan  -10.2500\n[torch.FloatTensor of size 3]",
      tostring(torch.Tensor { 0.5, 0 / 0, -10.25 }))
    assert.equal(" 1.0000e-06\n[torch.DoubleTensor scalar]", tostring(torch.tensor(1e-6, "double")))
    assert.matches("^%(1,%.,%.%) =\n 1  2  3\n%(2,", tostring(grid():view(2, 1, 3)))
    assert.is_true(#tostring(torch.randn(50, 50, 50)) < 4000)
  end)

  it("names what is wrong, at the caller's line", function()
    local x = grid()
    for message, fault in pairs {
      ["add: sizes 2x3 and 2 do not match"] = function() return x + torch.ones(2) end,
      ["index 4 is outside 1 to 3, in dimension 2 of size 2x3"] = function() return x[{ 1, 4 }] end,
      ["dimension 3 is outside 1 to 2"] = function() x:sum(3) end,
      ["size 2x3 cannot be viewed as 4x-1"] = function() x:view(4, -1) end,
      ["allow no view"] = function() x:t():view(6) end,
      ["matrices of size 2x3 and 2x3 cannot be multiplied"] = function() return x * x end,
      ["index 0 in index is outside 1 to 2"] = function() x:index(1, torch.LongTensor { 0 }) end,
      ["the table is ragged"] = function() torch.Tensor { { 1, 2 }, { 3 } } end,
      ["cannot have size -1"] = function() torch.zeros(-1) end,
      ["out of memory for a float tensor of size 1000000x1000000"] = function() torch.zeros(1e6, 1e6) end,
      ["an expanded tensor cannot be written"] = function() torch.ones(1):expand(3):add(1) end,
      ["cmax and cmin compare two"] = function() torch.max(x, grid()) end,
      ["out of memory"] = function() x:repeatTensor(1e12, 1) end,
      ["(torch.Tensor expected, got table)"] = function() torch.mv({}, x[1]) end,
      ["has no largest"] = function() torch.Tensor():max() end,
    } do
      local ok, problem = pcall(fault)
      assert.is_false(ok, message)
      assert.matches(message, problem, nil, true)
      assert.matches("tensor_spec.lua:%d+:", problem)
    end
  end)
end)

describe("random numbers", function()
  it("repeat for a seed, and resume from a state", function()
    torch.manualSeed(5)
    local first, state, second = torch.rand(4), torch.getRNGState(), torch.randn(4)
    torch.setRNGState(state)
    assert.is_true(second:equal(torch.randn(4)))
    torch.manualSeed(5)
    assert.is_true(first:equal(torch.rand(4)))
    assert.is_false(first:equal(torch.rand(4)))
    assert.equal(torch.Generator(1, 2):uniform(), torch.Generator(1, 2):uniform())
    assert.not_equal(torch.Generator(1, 2):uniform(), torch.Generator(2, 1):uniform())
  end)

  it("have their distributions", function()
    torch.manualSeed(1)
    local x = torch.Tensor(100000)
    assert.near(3, x:normal(3, 2):mean(), 0.03)
    assert.near(2, x:std(), 0.03)
    assert.near(1 / 3, x:uniform(-1, 1):var(), 0.01)
    assert.near(0.2, x:bernoulli(0.2):mean(), 0.01)
    assert.same({ 3, 5 }, { x:random(3, 5):min(), x:max() })
    holds(torch.range(1, 50):totable(), (torch.randperm(50):sort()))
  end)
end)

describe("memory", function()
  it("stays bounded in a loop that never calls the collector", function()
    local x = torch.ones(1 << 20)
    local before = torch.memory(true).used
    for _ = 1, 300 do x = x + 1 end
    assert.is_true(torch.memory().peak - before < 100e6)
  end)

  it("stays so in a loader's worker", function()
    local loader <close> = data.Loader {
      samples = 1, sampler = data.SequentialSampler { batchSize = 1 }, workers = 1,
      transform = function()
        local x = torch.ones(1 << 20)
        for _ = 1, 100 do x = x + 1 end
        return x[1]
      end,
    }
    local before = torch.memory(true).used
    assert.equal(101, loader:batches()():item())
    assert.is_true(torch.memory().peak - before < 100e6)
  end)

  it("cannot be taken from a running op by a finalizer", function()
    local x, refusals = torch.ones(3), {}
    setmetatable({}, { __gc = function()
      local _ <close> = x
      refusals = { select(2, pcall(x.resize, x, 9)), select(2, pcall(x.set, x, torch.ones(1))) }
    end })
    collectgarbage()
    assert.same({ 3, "torch.Tensor" }, { x:sum(), getmetatable(x) })
    for i = 1, 2 do assert.matches("a finalizer cannot", refusals[i]) end
  end)

  it("is freed at once by <close>", function()
    local kept, used
    do
      local x <close> = torch.ones(1 << 20)
      kept, used = x, torch.memory().used
    end
    assert.is_true(torch.memory().used <= used - (4 << 20))
    assert.error_matches(function() kept:sum() end, "the tensor has been closed")
  end)
end)

describe("a class", function()
  it("inherits methods and metamethods", function()
    local home = {}
    local Animal = torch.class("zoo.Animal", nil, home)
    function Animal:__init(name) self.name = name end
    function Animal:__tostring() return self.name end
    torch.class("zoo.Cat", "zoo.Animal", home)
    local cat = home.Cat "Tom"
    assert.same({ "Tom", "zoo.Cat", true, false },
      { tostring(cat), torch.type(cat), torch.isTypeOf(cat, Animal), torch.isTypeOf(cat, "nn.Module") })
    assert.error_matches(function() torch.class("zoo.Dog", "Wolf", home) end, "no class is named 'Wolf'")
  end)
end)
