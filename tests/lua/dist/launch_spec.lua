-- Starting: which launchers work, and what a rank is given.
local mounts = require "tests.support.mounts"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local scratch = require "tests.support.scratch"

local LAYOUT = "dist.world:onFirst(print, dist.layout())"
local HAS_MPI = "print(io.open('/proc/self/maps'):read('a'):find('libmpi') ~= nil)"

local output = program.output

-- The first two cores that this process may use.
local function two_cores()
  local first, dash, second = scratch.read("/proc/self/status"):match("Cpus_allowed_list:%s*(%d+)([-,]?)(%d*)")
  if dash ~= "" and require("torch").getnumthreads() > 1 then return first, dash == "-" and first + 1 or second end
end

-- Runs `count` ranks where `setup`, a shell command, has changed what is mounted.
local function run_after(setup, count, code)
  return mounts.execute(setup, { "mpiexec.mpich", "-n", count, program.path, "-e", code })
end

describe("without a launcher", function()
  it("the world has one rank, and MPI is not loaded", function()
    assert.equal("1 rank on 1 host, 3 threads\nfalse\n",
      output(program.run { "--threads", "3", "-e", LAYOUT, "-e", HAS_MPI }))
    assert.equal("true\ntrue\n", output(ranks.run(2, { "-e", HAS_MPI })))
  end)

  it("--info names the MPI library", function()
    assert.matches("\nmpi +MPICH %d+%.%d[^\n]*\nfalse\n$", output(program.run { "--info", "-e", HAS_MPI }))
  end)

  it("a process in a Slurm allocation is alone", function()
    local batch = { SLURM_JOB_ID = "7", SLURM_NTASKS = "8", SLURM_PROCID = "0" }
    assert.equal("1\nfalse\n", output(program.run { "-e", "print(dist.world:size())", "-e", HAS_MPI, env = batch }))
  end)

  it("a program that a rank starts is alone", function()
    local code = ("assert(os.execute(%q))"):format(program.quote(program.path) .. " -e 'print(dist.world:size())'")
    assert.equal("1\n1\n", output(ranks.run(2, { "-e", code, env = { SLURM_STEP_NUM_TASKS = "2" } })))
  end)
end)

describe("a launcher that MPI does not hear", function()
  for variable, remedy in pairs {
    OMPI_COMM_WORLD_SIZE = "mpiexec.mpich", SLURM_STEP_NUM_TASKS = "srun %-%-mpi=pmi2", PMI_SIZE = "build MPICH",
  } do
    it("is refused: " .. variable, function()
      local status, out, err = program.run { "-e", "print('ran')", env = { [variable] = "4" } }
      assert.same({ 1, "" }, { status, out })
      assert.matches(("^nnlua: .* started 4 processes %%(%s%%), but MPI sees 1: .*%s"):format(variable, remedy), err)
    end)
  end
end)

describe("mpiexec", function()
  it("works inside a Slurm step of another size, and through a port", function()
    assert.matches("^2 ranks", output(ranks.run(2, { "-e", LAYOUT, env = { SLURM_STEP_NUM_TASKS = "5" } })))
    assert.matches("^2 ranks", output(ranks.run(2, { "-e", LAYOUT, launcher = { "-pmi-port" } })))
    assert.matches("^1 rank", output(ranks.run(1, { "-e", LAYOUT, launcher = { "-pmi-port" } })))
  end)

  it("gives --help and a wrong option their usual statuses", function()
    assert.matches("usage: nnlua", output(ranks.run(2, { "--help" })))
    local status, _, err = ranks.run(2, { "--wrong" })
    assert.equal(1, status)
    assert.matches("^nnlua: unknown option[^\n]*\n$", err)
  end)

  mounts.it("is refused with too little shared memory, and works with just enough", function()
    local code = "dist.world:allreduce(torch.ones(1000000))"
    local status, _, err = run_after("mount -t tmpfs -o size=8m none /dev/shm", 2, code)
    assert.not_equal(0, status)
    assert.matches("MPI needs 12 MB of shared memory on this host, but /dev/shm has 8 MB free.*%-%-shm%-size", err)
    output(run_after("mount -t tmpfs -o size=12m none /dev/shm", 2, code))
  end)
end)

describe("threads", function()
  it("follow --threads on each rank", function()
    assert.equal("2 ranks on 1 host, 3 to 5 threads each\n", output(ranks.run(1, {
      "--threads", "3", "-e", LAYOUT, ":", "-n", "1", program.path, "--threads", "5", "-e", LAYOUT,
    })))
  end)

  it("are not added to by BLAS", function()
    assert.equal("0\n0\n", output(ranks.run(2, { "--threads", "1", "-e", [[
      local function threads() return io.open("/proc/self/status"):read("a"):match("Threads:%s*(%d+)") end
      local before = threads()
      torch.mm(torch.ones(300, 300), torch.ones(300, 300))
      print(threads() - before)]], env = { OPENBLAS_NUM_THREADS = "4", OMP_NUM_THREADS = "4" } })))
  end)

  local a, b = two_cores()
  if not a then return pending("divide the cores (this system has one)") end
  local function threads_on(...)
    local command = { "mpiexec.mpich" }
    for _, cores in ipairs { ... } do
      local code = "dist.world:onFirst(print, table.concat(dist.world:allgather(torch.getnumthreads()), ' '))"
      table.move({ "-n", 1, "taskset", "-c", cores, program.path, "-e", code, ":" }, 1, 9, #command + 1, command)
    end
    command[#command] = nil
    return output(program.execute(command))
  end

  it("divide the cores that affinity allows", function()
    local both = ("%d,%d"):format(a, b)
    assert.equal("2\n", threads_on(both))
    assert.equal("1 1\n", threads_on(both, both))
    assert.equal("1 1 1\n", threads_on(a, b, both))
  end)

  mounts.it("stay within the cgroup's quota", function()
    local quota = "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && echo 100000 100000 > cpu.max && "
      .. "mkdir cpu && echo 100000 | tee cpu/cpu.cfs_quota_us > cpu/cpu.cfs_period_us"
    assert.equal("1 rank on 1 host, 1 thread\n", output(run_after(quota, 1, LAYOUT)))
  end)
end)

describe("a waiting rank", function()
  it("leaves its core to others", function()
    local out = output(ranks.run(2, { "-e", [[
      dist.world:barrier()
      local start = os.clock()
      dist.world:onFirst(os.execute, "sleep 0.5")
      if dist.world:rank() == 1 then print(os.clock() - start) end]] }))
    assert.is_true(tonumber(out) < 0.15, out)
  end)
end)

describe("a loader worker", function()
  it("cannot use dist", function()
    for count = 1, 2 do
      local status, _, err = ranks.run(count, { "-e", [[
        local dist = require "dist"
        local loader = data.Loader {
          samples = data.List { id = { 1 } }, sampler = data.SequentialSampler { batchSize = 1 }, workers = 1,
          transform = function() dist.world:barrier() end,
        }
        for _ in loader:batches() do end]] })
      assert.equal(1, status)
      assert.matches("a loader worker cannot use it", err)
    end
  end)
end)
