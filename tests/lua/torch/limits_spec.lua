-- The limits on tensors, and life under a limit on memory.
local program = require "tests.support.program"
local torch = require "torch"

local function run_limited(limit, code)
  return program.execute {
    "sh", "-c", ('ulimit %s && exec timeout 60 "$@"'):format(limit), "sh", program.path, "-e", code,
  }
end

describe("a tensor", function()
  it("has at most 8 dimensions and 2^48 elements, however it is made", function()
    local one = torch.ones(1)
    local most, nine = one:expand(1 << 48), { 1, 1, 1, 1, 1, 1, 1, 1, 1 }
    for _, make in ipairs {
      function() return torch.empty("byte", 1 << 32, 1 << 32) end, -- whose product wraps to 0
      function() return torch.empty("byte", 0, 1 << 32, 1 << 32) end,
      function() return one:expand((1 << 48) + 1) end,
      function() return one:clone():resize(math.maxinteger, 2) end,
      function() return torch.cat({ most, one }, 1) end,
      function() return most:view(-1, 1) + most end,
    } do assert.error_matches(make, "the limit is 2^48 elements", nil, true) end
    for _, make in ipairs {
      function() return torch.zeros(nine) end,
      function() return one:view(nine) end,
      function() return torch.tensor { { { { { { { { { 1 } } } } } } } } } end,
      function() return one:view(table.unpack(nine, 2)):unsqueeze(1) end,
    } do assert.error_matches(make, "at most 8 dimensions") end
    assert.error_matches(function() most:clone() end, "out of memory for a float tensor of size 281474976710656")
  end)

  it("is refused beyond NNLUA_MEMORY_MB, but not for the sake of garbage", function()
    assert.same({ 0, "false\t(command line):3: out of memory for a byte tensor of size 41000000 (41 MB)\n", "" }, {
      program.run { env = { NNLUA_MEMORY_MB = 32 }, "-e", [[collectgarbage "stop"
        for _ = 1, 20 do torch.empty("byte", 10e6) end
        print(pcall(function() torch.empty("byte", 41e6) end))]] },
    })
  end)
end)

local PRODUCT = "local x = torch.ones(150, 150) print((x * x):sum())"

describe("under a limit on memory", function()
  if program.isSanitized then return pending "needs a build without sanitizers" end

  it("the program multiplies matrices, whether or not OpenBLAS's buffers fit", function()
    for _, limit in ipairs { "-v 100000", "-v 300000", "-v 1000000", "-d 50000", "-d 600000" } do
      assert.same({ 0, "3375000.0\n", "" }, { run_limited(limit, "torch.setnumthreads(40) " .. PRODUCT) }, limit)
    end
  end)

  it("it does so when the room for a buffer has been taken", function()
    assert.same({ 0, "3375000.0\n", "" }, { run_limited("-v 600000", [[
      local kept = { torch.empty("byte", 1e6) }
      for i = 2, 4 do kept[i] = ("x"):rep(1e3):rep(45e3) end ]] .. PRODUCT) })
  end)

  it("it says why it cannot start", function()
    for kilobytes = 20000, 70000, 5000 do
      local status, out, said = run_limited("-v " .. kilobytes, PRODUCT)
      assert(status == 0 and out == "3375000.0\n" or (status == 1 or status == 127) and
        (said:find "memory" or said:find "failed to map"), ("at %d kB, status %d: %s"):format(kilobytes, status, said))
    end
  end)
end)
