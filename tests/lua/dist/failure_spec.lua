-- However a job fails, all of it ends, soon, with a status other than 0 and a message that names the cause.
local ranks = require "tests.support.ranks"
local sys = require "sys"

local PRELUDE = [[
  world, mistake = dist.world, require "nnlua.mistake"
  rank = world:rank()
  function sleep(seconds) os.execute("exec sleep " .. seconds) end
]]

local function run(count, code, env) return ranks.run(count, { "-e", PRELUDE, "-e", code, env = env }) end

-- Returns standard error and standard output.
local function failure(count, code, env)
  local start = sys.clock()
  local status, out, err = run(count, code, env)
  assert.is_true(sys.clock() - start < 10, "it took over 10 s")
  assert.is_true(status ~= 0 and status ~= 99, ("status %d: %s"):format(status, err)) -- 99 is a sanitizer's
  assert.is_nil(out:find("went on"))
  return err, out
end

local function assert_has(text, part) assert.matches(part, text, 1, true) end

describe("an error", function()
  it("on one rank names it, with a traceback, and ends ranks that wait or compute", function()
    local err = failure(3, "if rank == 1 then error('broken') elseif rank == 2 then repeat until false end\n"
      .. "world:barrier() print('went on')")
    assert.matches("^nnlua: rank 1: %(command line%):1: broken\nstack traceback:\n", err)
    assert.is_nil(err:find("MPI_Abort"))
  end)

  it("fails the job after the others have finished, and keeps what they printed", function()
    local err, out = failure(2, "if rank == 1 then mistake.raise('too late') end io.write('finished')")
    assert.same({ "nnlua: rank 1: too late\n", "finished" }, { err, out })
  end)

  it("that every rank has is shown once", function()
    assert.same({ 1, "", "nnlua: no such key\n" }, { run(3, "world:barrier() mistake.raise('no such key')") })
  end)

  it("is shown once for each different message", function()
    local err = failure(3, "world:barrier() mistake.raise(rank == 0 and 'this' or 'that')")
    assert_has(err, "nnlua: rank 0: this\n")
    assert_has(err, "nnlua: ranks 1-2: that\n")
  end)

  it("in onFirst keeps its traceback", function()
    local err = failure(2, "local function deep() error('broken') end world:onFirst(function() deep() end)")
    assert.matches("nnlua: rank 0: [^\n]*broken\nstack traceback:.*'deep'", err)
  end)

  it("inside MPI is told in its words", function()
    assert.matches("^nnlua: rank %d: MPI failed: .*Too many communicators",
      (failure(2, "for _ = 1, 5000 do world:duplicate() end print 'went on'")))
  end)

  it("of agreement is one line", function()
    assert.equal("nnlua: the ranks disagree on the options: lr is 0 on rank 0 but 1 on rank 2\n",
      (failure(4, "world:agree('the options', { lr = rank // 2 })")))
  end)
end)

describe("a rank", function()
  for _, name in ipairs { "KILL", "HUP" } do
    it("that SIG" .. name .. " kills ends the job", function()
      local kill = ("if rank == 1 then os.execute('kill -%s $PPID') end"):format(name)
      local err, out = failure(2, kill .. " world:barrier() print('went on')")
      assert_has(out .. err, "BAD TERMINATION") -- the launcher's words
    end)
  end

  it("that leaves while another waits is named, whichever the communicator", function()
    assert_has(failure(2, "if rank == 1 then os.exit(0) end world:barrier() print('went on')"),
      "rank 0 is at barrier, but rank 1 is at the end of its script")
    assert_has(failure(2, "twin = world:duplicate() if rank == 0 then return end twin:barrier() print('went on')"),
      "rank 0 is at the end of its script on world.1, but rank 1 is at barrier on world.1")
  end)

  it("that exits with a status gives it to the job", function()
    assert.same({ 3, "", "nnlua: rank 0: exited with status 3\n" },
      { run(2, "if rank == 0 then os.exit(3) end world:barrier()") })
  end)

  it("may exit with 0 if all do", function()
    assert.same({ 0, "", "" }, { run(3, "if rank > 0 then os.exit(true, rank == 1) end") })
  end)
end)

describe("ranks that are out of step", function()
  for _, case in ipairs {
    { "barrier()", "allgather(1)", "barrier", "allgather" },
    { "allreduce(torch.ones(2, 3))", "allreduce(torch.ones(3, 2))", "(sum of float 2x3)", "(sum of float 3x2)" },
    { "allreduce(torch.ones(2))", "allreduce(torch.ones(2):int())", "(sum of float 2)", "(sum of int 2)" },
    { "allreduce(1)", "allreduce(1, 'max')", "a number (sum of double 2)", "a number (max of double 2)" },
    { "allreduce{ loss = 1 }", "allreduce{ seen = 1 }", "{loss} (sum of double 2)", "{seen} (sum of double 2)" },
    { "broadcast(1, 0)", "broadcast(1, 1)", "plain data with root 0", "plain data with root 1" },
  } do
    it(("are told of %s against %s"):format(case[1], case[2]), function()
      local code = ("if rank == 0 then world:%s else world:%s end print('went on')"):format(case[1], case[2])
      local first, second = failure(2, code):match("out of step: rank 0 is at (.-), but rank 1 is at (.-)\n")
      assert.same({ case[3], case[4] }, { first:sub(-#case[3]), second:sub(-#case[4]) })
    end)
  end

  it("keep their data, and fail even if the error is caught or the request dropped", function()
    local err, out = failure(2, "x = torch.ones(2 + rank) pcall(world.allreduce, world, x) print(x:max())")
    assert.equal("1.0\n1.0\n", out)
    assert.matches("^nnlua: the ranks are out of step[^\n]*\n$", err)
    assert_has(failure(2, "world:iallreduce(torch.ones(2 + rank))"), "out of step")
  end)
end)

describe("the timeout", function()
  it("names the operation, the ranks that are missing, and one that waits elsewhere", function()
    local err = failure(4, [[
      twin = world:duplicate()
      if rank == 0 then dist.setTimeout(0.2) world:allreduce(torch.ones(3))
      elseif rank == 1 then twin:barrier()
      else sleep(30) end]])
    assert_has(err, "timed out after 0.2 s at allreduce (sum of float 3); rank 1 is at barrier on world.1; "
      .. "ranks 2-3 did not come (NNLUA_TIMEOUT")
  end)

  it("spares onFirst, patiently, and a rank that finishes alone", function()
    assert.same({ 0, "0.1\n0.1\n", "" }, { run(2, [[
      world:barrier()
      dist.setTimeout(0.1)
      world:onFirst(sleep, 0.3)
      if rank == 1 then sleep(0.3) end
      assert(dist.patiently(world.allreduce, world, 1) == 2)
      pcall(dist.patiently, error)
      print(dist.timeout())
      if rank == 0 then sleep(0.3) end]]) })
  end)

  it("is 10 minutes unless NNLUA_TIMEOUT says otherwise", function()
    assert.same({ 0, "600.0\n", "" }, { run(1, "print(dist.timeout())", { NNLUA_TIMEOUT = "" }) })
    assert.same({ 0, "45.5\n45.5\n", "" }, { run(2, "print(dist.timeout())", { NNLUA_TIMEOUT = "45.5" }) })
    assert.matches("^nnlua: NNLUA_TIMEOUT must be [^\n]* not '10m'\n$", (failure(2, "", { NNLUA_TIMEOUT = "10m" })))
  end)
end)
