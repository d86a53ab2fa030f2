-- Every collective, checked on each rank of a world of any size. collectives_spec.lua runs it.
local assert = require "luassert"
local dist = require "dist"
local mistake = require "nnlua.mistake"
local torch = require "torch"

local world = dist.world
local rank, size = world:rank(), world:size()
local last, total = size - 1, size * (size + 1) // 2 -- the sum of rank + 1

local function filled(dtype, sizes, value) return torch.empty(dtype, sizes):fill(value) end
local function problem_of(f, ...)
  local succeeded, problem = pcall(f, ...)
  assert.is_false(succeeded)
  return problem
end

do -- allreduce of tensors
  for _, dtype in ipairs { "byte", "int", "long", "float", "double" } do
    for _, op in ipairs { "sum", "max", "min" } do
      local x = filled(dtype, { 2, 3 }, rank + 1)
      assert.is_true(rawequal(x, world:allreduce(x, op)))
      assert.is_true(x:equal(filled(dtype, { 2, 3 }, ({ sum = total, max = size, min = 1 })[op])))
    end
  end
  assert.same({ 200 }, world:allreduce(torch.ByteTensor { rank == last and 200 or 3 }, "max"):totable())
  assert.same({ (1 << 60) + size }, world:allreduce(torch.LongTensor { rank == 0 and (1 << 60) + 1 or 1 }):totable())
  assert.equal(size, world:allreduce(filled("float", {}, 1)):item())
  assert.equal(0, world:allreduce(torch.empty("float", { 0, 3 })):nElement())
  for _, op in ipairs { "max", "min" } do
    local x = world:allreduce(torch.Tensor { rank == 0 and 0 / 0 or 1, rank == last and 0 / 0 or 1 }, op)
    assert.is_true(x[1] ~= x[1] and x[2] ~= x[2])
  end

  local grid = torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }
  world:allreduce(grid:select(2, 2))
  assert.same({ { 1, 2 * size, 3 }, { 4, 5 * size, 6 } }, grid:totable())
  local square = rank == 0 and torch.Tensor { { 1, 3 }, { 2, 4 } }:t() or torch.Tensor { { 1, 2 }, { 3, 4 } }
  assert.same({ { size, 2 * size }, { 3 * size, 4 * size } }, world:allreduce(square):totable())

  local long = torch.range(1, 1500001):double() -- in many pieces
  assert.is_true(world:allreduce(long * (rank + 1)):equal(long * total))
  assert.is_true(world:broadcast(long * (rank + 1), last):equal(long * size))
end

do -- allreduce of numbers
  assert.equal(total, world:allreduce(rank + 1))
  local given = { loss = rank == last and 0.5 or 0, seen = { rank == 0 and (1 << 60) + 1 or 0, 2 }, none = {} }
  local sums = world:allreduce(given)
  assert.same({ loss = 0.5, seen = { (1 << 60) + 1, 2 * size }, none = {} }, sums)
  assert.equal("integer", math.type(sums.seen[2]))
  assert.equal(2, given.seen[2])
  assert.same({ last, 7.5 }, world:allreduce({ rank, rank == last and 7.5 or 1 }, "max"))
  assert.same({ 0, -7.5 }, world:allreduce({ rank, rank == last and -7.5 or 1 }, "min"))
  assert.same({}, world:allreduce {})
end

do -- broadcast
  local x = filled("int", { 3, 2 }, rank)
  world:broadcast(x:select(2, 1), last)
  assert.same({ last, rank }, x[3]:totable())
  local data = { 1, 1.0, math.mininteger, 0.1, -0.0, math.huge, "a\0\xff", { [true] = false, [2.5] = "" } }
  local copy = world:broadcast(rank == 0 and { data = data, x = x:t() } or nil)
  assert.same(data, copy.data)
  assert.same({ "integer", "float" }, { math.type(copy.data[1]), math.type(copy.data[2]) })
  assert.equal(-math.huge, 1 / copy.data[5])
  assert.same({ { last, last, last }, { 0, 0, 0 } }, copy.x:totable())
  assert.is_nil(world:broadcast(rank ~= 0 and "ignored" or nil))
  assert.is_false(world:broadcast(rank ~= last, last))
end

do -- gathers
  local parts = world:allgather(filled("byte", { rank, 3 }, rank))
  local names = world:gather({ name = ("x"):rep(rank), filled("double", { 1 }, rank) }, last)
  assert.equal(size, #parts)
  assert.equal(rank == last, names ~= nil)
  for other = 0, last do
    assert.is_true(parts[other + 1]:equal(filled("byte", { other, 3 }, other)))
    if names then assert.same({ ("x"):rep(other), other }, { names[other + 1].name, names[other + 1][1][1] }) end
  end
  for other, part in ipairs(world:allgather(torch.range(1, 1 + 300000 * (rank % 2)) + rank)) do -- in many pieces
    assert.is_true(part:equal(torch.range(1, 1 + 300000 * ((other - 1) % 2)) + (other - 1)))
  end
  assert.same({ [size] = "only" }, world:allgather(rank == last and "only" or nil))
end

do -- split and duplicate
  local half = world:split(rank % 2, -rank)
  assert.equal((size + 1 - rank % 2) // 2, half:size())
  assert.equal(rank, half:allgather(rank)[half:rank() + 1])
  assert.equal(rank + 2 > last, half:rank() == 0)
  assert.equal(rank == 0, world:split(rank == 0 and 5 or nil) ~= nil)

  local twin, requests = world:duplicate(), {}
  for _, which in ipairs(rank == 0 and { 1, 2 } or { 2, 1 }) do
    requests[which] = (which == 1 and world or twin):iallreduce(which)
  end
  assert.same({ size, 2 * size }, { requests[1]:wait(), requests[2]:wait() })
end

do -- requests
  local x = torch.ones(5)
  local requests = { world:iallreduce(x), world:ibroadcast("word"), world:iallgather(1), world:ibarrier() }
  repeat until requests[4]:test()
  assert.equal(size, #requests[3]:wait())
  assert.same({ "word", "word", true }, { requests[2]:wait(), requests[2]:wait(), requests[2]:test() })
  assert.equal(5 * size, requests[1]:wait():sum())

  local dropped, closed, resized = torch.ones(300000), torch.ones(300000), torch.ones(4, 3):t()
  world:iallreduce(dropped)
  local closing, resizing = world:iallreduce(closed), world:iallreduce(resized)
  do local _ <close> = closed end
  resized:resize(100000)
  collectgarbage()
  closing:wait()
  resizing:wait()
  assert.equal(300000 * size, dropped:sum())

  if size > 1 then -- a request is not done until every rank has come
    local twin, early = world:duplicate(), rank == 0 and world:ibarrier()
    if early then assert.is_false(early:test()) end
    twin:barrier();
    (early or world:ibarrier()):wait()
  end
end

do -- agree
  world:agree("anything", { 1, nan = 0 / 0, x = torch.Tensor { { 1, 0 / 0 }, { 3, 4 } }:t(), deep = { "a" } })
  world:agree("nothing", nil)
  local function disagreement(usual, odd)
    local problem = problem_of(world.agree, world, "the options", rank == last and odd or usual)
    assert.is_true(mistake.is(problem))
    return (tostring(problem):match("^the ranks disagree on the options: (.*) on rank " .. last .. "$"))
  end
  if size > 1 then
    assert.equal("solver.lr is 0.1 on rank 0 but 0.2",
      disagreement({ a = 1, solver = { lr = 0.1, z = 1 } }, { a = 1, solver = { lr = 0.2, z = 2 } }))
    assert.equal("[2] is nothing on rank 0 but 'b'", disagreement({ "a" }, { "a", "b" }))
    assert.equal("it is 0.3 on rank 0 but 0.30000000000000004", disagreement(0.3, 0.1 + 0.2))
    assert.equal("w[2] is 1.0 on rank 0 but 5.0", disagreement({ w = torch.ones(2) }, { w = torch.Tensor { 1, 5 } }))
    assert.equal("it is a float tensor of size 2 on rank 0 but a float tensor of size 3",
      disagreement(torch.ones(2), torch.ones(3)))
  end
end

do -- onFirst
  local ran = false
  local results = table.pack(world:onFirst(function(word)
    ran = true
    return word, nil, { rank }, nil
  end, "given"))
  assert.same({ "given", nil, { 0 }, n = 4 }, results)
  assert.equal(rank == 0, ran)
  local problem = problem_of(world.onFirst, world, mistake.raise, "no such %s", "folder")
  assert.same({ true, "no such folder" }, { mistake.is(problem), tostring(problem) })
  assert.matches("broken$", tostring(problem_of(world.onFirst, world, error, "broken")))
  assert.matches("cannot send a function", tostring(problem_of(world.onFirst, world, function() return print end)))
end

do -- misuse is an error at the caller's line, and leaves the ranks in step
  local cycle = {}
  cycle[1] = cycle
  for _, case in ipairs {
    { "no reduction is named 'mean'", function() world:allreduce(1, "mean") end },
    { "not a string at a.b", function() world:allreduce { a = { b = "1" } } end },
    { "not a nil", function() world:allreduce() end },
    { "holds itself", function() world:allreduce(cycle) end },
    { "holds itself", function() world:allgather(cycle) end },
    { "cannot send a function at f", function() world:allgather { f = print } end },
    { "the root must be a whole number from 0 to " .. last, function() world:broadcast(1, size) end },
    { "the root must be", function() world:gather(1, -1) end },
    { "the color must be", function() world:split(-1) end },
    { "expanded tensor", function() world:allreduce(torch.ones(1):expand(3)) end },
    { "expected a communicator", function() world.rank() end },
    { "seconds above 0", function() dist.setTimeout(0) end },
  } do
    assert.matches("^[^:]*collectives.lua:%d+: .*" .. case[1], problem_of(case[2]))
  end
end

world:iallreduce(torch.ones(1000000)) -- still in flight at the end
print("checked")
