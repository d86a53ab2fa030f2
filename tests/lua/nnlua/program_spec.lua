local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local function output(arguments) return program.output(program.run(arguments)) end

local function assert_mistake(arguments, text)
  local status, out, err = program.run(arguments)
  assert.same({ 1, "" }, { status, out })
  assert.matches("^nnlua: [^\n]+\n$", err)
  assert.matches(text, err, 1, true)
end

describe("nnlua", function()
  it("runs chunks in order, and then the script", function()
    local script = scratch.write(scratch.folder() .. "/s.lua", "#!/usr/bin/env nnlua\nprint(x)")
    assert.equal("1\n2\n", output { "-e", "x = 1 print(x)", "-e", "x = x + 1", script })
  end)

  it("sets arg and ... as stock Lua does", function()
    local folder = scratch.folder()
    scratch.write(folder .. "/-s.lua", "print(arg[-4], arg[-1], arg[0], #arg, arg[1], ...)")
    assert.equal(program.path .. "\t--\t-s.lua\t3\t--help\t--help\t\ta b\n",
      output { "--threads", "1", "--", "-s.lua", "--help", "", "a b", cwd = folder })
    assert.equal(program.path .. "\t-e\t0\n", output { "-e", "print(arg[0], arg[1], select('#', ...))" })
  end)

  it("runs standard input as a script", function()
    assert.equal("3\n", output { input = "local x = 1\nprint(x + 2)" })
    assert.equal("a\n", output { "-", "a", input = "print(...)" })
    assert.equal(1, (program.run { input = "error('no')" }))
  end)

  it("leaves standard input to the script", function()
    assert.equal("text\n", output { "-e", "print(io.read())", input = "text" })
  end)

  it("finds modules beside the script, before those of the current folder and after the libraries", function()
    local folder = scratch.folder()
    scratch.write(folder .. "/helper.lua", "return 'current'")
    scratch.write(folder .. "/my scripts/helper.lua", "return 'beside'")
    scratch.write(folder .. "/my scripts/torch.lua", "print((require 'helper'), type(require 'torch'.Tensor(1)))")
    assert.equal("beside\tuserdata\n", output { "my scripts/torch.lua", cwd = folder })
  end)

  it("runs a recipe by name from any folder, unless a file has that name", function()
    local folder = scratch.folder()
    scratch.mkdir(folder .. "/reid_center")
    for _, name in ipairs { "reid_center", "reid_center.lua", "recipes/reid_center.lua" } do
      assert.matches("--epochs", output { name, "--help", cwd = folder }, 1, true)
    end
    scratch.write(folder .. "/reid_center.lua", "print('mine')")
    assert.equal("mine\n", output { "reid_center.lua", cwd = folder })
    assert.matches("reid_center", output { "--help" })
  end)

  it("tells its version, kernels and threads", function()
    assert.matches("^nnlua %d+%.%d+%.%d+\n$", output { "--version" })
    local info = output { "--threads=3", "--info", env = { NNLUA_ISA = "baseline" } }
    assert.matches("^version +%d.*\nkernels +baseline\nthreads +3\nblas +%S", info)
  end)

  it("says how to get wider BLAS kernels if OpenBLAS has chosen narrow ones", function()
    if not output { "--info", env = { NNLUA_ISA = "" } }:find "kernels +avx" then return pending "needs AVX2" end
    local remedy = output { "--info", env = { OPENBLAS_CORETYPE = "Prescott" } }:match
      "Prescott kernels %(this processor can run wider ones: set OPENBLAS_CORETYPE=(%a+)%)"
    assert.matches(assert(remedy) .. " kernels\n", output { "--info", env = { OPENBLAS_CORETYPE = remedy } })
  end)

  it("reports a mistake in one line", function()
    local folder = scratch.folder()
    assert_mistake({ "--frobnicate" }, "'--frobnicate'")
    assert_mistake({ "-e" }, "-e needs a value")
    for _, count in ipairs { "0", "-1", "1.5", "two", "", "99999999999999999999" } do
      assert_mistake({ "--threads", count, "-e", "" }, ("not '%s'"):format(count))
    end
    assert_mistake({ "-e", "", env = { NNLUA_ISA = "sse9" } }, "NNLUA_ISA: no kernels are named 'sse9'")
    assert_mistake({ "-e", "", env = { NNLUA_CONV = "fast" } }, "NNLUA_CONV: no algorithm is named 'fast'")
    assert_mistake({ "-e", "print(1)", folder .. "/absent.lua" }, "absent.lua': No such file")
    assert_mistake({ folder }, "is a folder")
    assert_mistake({ scratch.write(folder .. "/typo.lua", "\nx = = 1") }, "typo.lua:2:")
    assert_mistake({ "-e", [[require("nnlua.mistake").raise("no '%s'", "50%\nof it")]] }, [[no '50%\nof it']])
  end)

  it("gives other errors a traceback of the user's code alone", function()
    local status, _, err = program.run { "-e", "local function inner() error('broken') end\ninner()" }
    assert.equal(1, status)
    assert.matches("^nnlua: %(command line%):1: broken\nstack traceback:\n.*'inner'\n.*:2: in main chunk\n$", err)
  end)

  it("survives any error value", function()
    for code, text in pairs {
      ["error()"] = "a nil value",
      ["error(setmetatable({}, {__tostring = function() return 'mine' end}))"] = "nnlua: mine",
      ["error(setmetatable({}, {__tostring = function() return {} end}))"] = "must return a string",
      ["local function f() return 1 + f() end f()"] = "stack overflow",
    } do
      local status, _, err = program.run { "-e", code }
      assert.equal(1, status)
      assert.matches(text, err, 1, true)
    end
  end)

  it("passes on the status of os.exit", function()
    assert.equal(7, (program.run { "-e", "os.exit(7, true)" }))
  end)

  it("fails if its output is lost", function()
    local status, _, err = program.execute { "sh", "-c", [["$0" -e 'io.write(1)' >/dev/full]], program.path }
    assert.same({ 1, "nnlua: cannot write to standard output\n" }, { status, err })
  end)

  it("keeps C's numbers whatever the locale", function()
    local code = "print(os.setlocale(nil, 'numeric'))"
    assert.equal("C\n", output { "-i", input = code, env = { LC_ALL = "C.UTF-8" } })
  end)
end)
