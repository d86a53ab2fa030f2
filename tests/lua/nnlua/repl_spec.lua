local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local terminal = require "tests.support.terminal"

describe("the REPL, through a pipe,", function()
  local function session(input, ...)
    local status, out, err = program.run { input = input, "-i", ... }
    assert.equal(0, status)
    return out, err
  end

  it("prints the values of expressions, and nothing for statements", function()
    assert.same({ "3\n2\tnil\ttext\n2\n", "" }, { session("1 + 2\nx = 2\n\nx, nil, 'text'\n=x\n(function() end)()") })
  end)

  it("gathers lines until a statement or an expression is whole", function()
    local input = "function f(x) -- doubles\n  return 2 * x\nend\nf(1) +\n1\n{1,\n2}\n[[a\n\nb]]\n"
    assert.same({ "3\n{1, 2}\na\n\nb\n", "" }, { session(input) })
  end)

  it("keeps its state through errors", function()
    local out, err = session([[
      x = 1
      error("first")
      x = = 2
      require("nnlua.mistake").raise("third")
      setmetatable({}, {__tostring = function() error("fourth") end})
      x
      if x then]])
    assert.equal("1\n", out)
    assert.matches("first\nstack traceback.*near '='\nthird\nstdin:1: fourth.*'end' expected near <eof>\n$", err)
  end)

  it("keeps top-level locals, which hide globals without replacing them", function()
    local input = "local x, type = 1, 2\nlocal y <const> = 5\nx = x + 1\ndo local z = 3 end\nx, y, z, type, _G.x, {1}\n"
    assert.same({ "2\t5\tnil\t2\tnil\t{1}\n", "" }, { session(input) })
  end)

  it("keeps the last result in _", function()
    assert.equal("6\n7\nnil\n7\tnil\n", (session("2 * 3\n_ + 1\nx = 0\nnil\n_, _G._\n")))
  end)

  it("answers ? from the reference, about names, values and the user's own functions", function()
    local file = scratch.write(scratch.folder() .. "/s.lua", "---Doubles.\n---@param x number any\nfunction f(x) end")
    local out, err = session("?nn.Linear\nm = nn.ReLU()\n?m:backward\n?f\n??finite differences\n?nn.Lineer\n", file)
    assert.matches("^nn.Linear%(inputs, outputs, bias%)\n.*inputs: integer.*noBias.*extends nn.Module", out)
    assert.matches("\nnn.Module:backward%(input, gradient, scale%)\n  Adds to the parameters' gradients", out)
    assert.matches("\nf%(x%)\n  Doubles.\n\nParameters\n  x: number %- any\n\nIt is defined at ", out)
    assert.matches("s.lua:3.\nnn.gradcheck Checks", out)
    assert.equal("there is no help on 'nn.Lineer'; ??Lineer searches the reference\n", err)
  end)

  it("reloads edited files into the tables, classes and variables that came from them", function()
    local folder = scratch.folder()
    local module = [[
      local M, Gain = {}, torch.class("nn.Gain", "nn.Module")
      function Gain:updateOutput(x) return x * %d end
      function M.get() return M.own or %d end
      return M]]
    scratch.write(folder .. "/mine.lua", module:format(2, 2))
    scratch.write(folder .. "/edited", module:format(3, 3))
    scratch.write(folder .. "/build.lua", "return function() return 'old' end")
    local status, out, err = program.run { cwd = folder, "-i", input = [[
      local held = { (require "mine") }; gain = nn.Gain(); local build = require "build"
      assert(os.rename("edited", "mine.lua")); io.open("build.lua", "w"):write("return load 'return 1'"):close()
      reload()
      gain:forward(torch.ones(1))[1], held[1].get(), build()
      held[1].own = 7
      held[1].get()
      reload()
      io.open("mine.lua", "w"):write("return = "):close();
      reload "mine.lua"
      reload "absent"
      held[1].get()]] }
    assert.equal(0, status)
    assert.equal("reloaded ./build.lua\nreloaded ./mine.lua\n3.0\t3\t1\n7\nno file has changed\ntrue\n7\n", out)
    assert.matches("^./mine.lua:1: unexpected symbol near '='\nthere is no file or module 'absent'\n$", err)
  end)

  it("has a script's locals, however it ends, and then fails if the script did", function()
    local script = scratch.write(scratch.folder() .. "/s.lua", [[#!/usr/bin/env nnlua
      local model, n = "the model", 1
      local function step(batch) local n = 2; if arg[1] == "fail" then error("stop") end end
      if arg[1] == "early" then return step() end
      step("the batch")]])
    for _, ending in ipairs { "late", "early" } do
      assert.same({ "the model\t1\tnil\n", "" }, { session("model, n, batch", script, ending) })
    end
    local status, out, err = program.run { input = "model, n, batch", "-i", script, "fail" }
    assert.same({ 1, "the model\t1\tthe batch\n" }, { status, out })
    assert.matches("^nnlua: .*s.lua:3: stop\n", err)
  end)

  it("follows a script", function()
    assert.equal("word\n", (session("x", scratch.write(scratch.folder() .. "/s.lua", "x = ..."), "word")))
  end)
end)

describe("the REPL, on a terminal,", function()
  local UP, LEFT, HOME, DELETE, CTRL_C, CTRL_D = "\27[A", "\27[D", "\27[1~", "\27[3~", "\3", "\4"

  it("edits lines, continues them, and ends on Ctrl-D", function()
    local repl <close> = terminal {}
    repl:await("> "):type("x10 * 3" .. LEFT .. "2" .. HOME .. DELETE .. "\r"):await("\n230\n> ")
    repl:type("#'é' +\r"):await("\n>> "):type("1\tand 0.5\r"):await("\n0.5\n> ")
    repl:type("#'é', os.setlocale(nil, 'numeric')\r"):await("\n2\tC\n> ")
    assert.equal(0, repl:type(CTRL_D):status())
  end)

  it("cannot have its editor closed or read from while it reads", function()
    local code = [[local editor
      editor = require("nnlua.core").editor(nil, function()
        return tostring(pcall(editor.__close, editor) or pcall(editor.read, editor, ""))
      end)
      print("got " .. editor:read "> ")]]
    local script <close> = terminal { "-e", code }
    assert.equal(0, script:await("> "):type("\t\r"):await("got false"):status())
  end)

  it("keeps the history of sessions that overlap", function()
    local home = scratch.folder()
    local first <close> = terminal { home = home }
    local second <close> = terminal { home = home }
    second:await("> ")
    first:await("> "):type("6 * 7\r"):await("\n42\n> "):type(UP .. "0\r"):await("\n420\n> ")
    second:type("'a b' .. 1\r"):await("\na b1\n> ")
    assert.same({ 0, 0 }, { first:type(CTRL_D):status(), second:type(CTRL_D):status() })

    local third <close> = terminal { home = home }
    third:await("> "):type(UP .. UP .. "\r"):await("\n420\n> "):type(UP .. UP .. "\r"):await("\na b1\n> ")
    assert.equal(0, third:type(CTRL_D):status())
  end)

  it("works without a place for history", function()
    local repl <close> = terminal { home = scratch.folder() .. "/absent" }
    repl:await("> "):type("6 * 7\r"):await("\n42\n> ")
    assert.equal(0, repl:type(CTRL_D):status())
  end)

  it("drops the input or stops the code on Ctrl-C, and keeps its state", function()
    local repl <close> = terminal {}
    repl:await("> "):type("x = 41\r"):await("\n> ")
    repl:type("x = {\r"):await("\n>> "):type(CTRL_C):await("\n> ", CTRL_C)
    for _ = 1, 2 do
      repl:type("print('busy') while true do end\r"):await("\nbusy\n"):type(CTRL_C):await("interrupted!"):await("\n> ")
    end
    repl:type("x + 1\r"):await("\n42\n> ")
    assert.equal(0, repl:type(CTRL_D):status())
  end)

  it("completes names, fields, methods, paths and modules", function()
    local folder = scratch.folder()
    scratch.write(folder .. "/a \"quoted\" file.txt")
    local repl <close> = terminal {}
    repl:await("> "):type("local network = nn.Seque\t):add('head', nn.Line\t3, 2))\r"):await("\n> ")
    repl:type("netw\t.he\t.wei\t:nEle\t)\r"):await("\n6\n> ")
    repl:type("#'x'..netw\t.modules[1]:descr\t)\r"):await("\n13 -> 2\n> ")
    repl:type("io.type(io.open(\"" .. folder .. "/a\t))\r"):await("\nfile\n> ")
    repl:type("type(require 'models.resn\t)\r"):await("\ntable\n> ")
    repl:type("network:zz\t\b\badd\t"):await("addBackwardHook  addForwardHook"):await("> network:add")
    assert.equal(0, repl:type(CTRL_C):await("\n> ", CTRL_C):type(CTRL_D):status())
  end)

  it("searches the history, and times slow lines", function()
    local repl <close> = terminal {}
    repl:await("> "):type("6 * 7\r"):await("\n42\n> "):type("os.execute 'sleep 0.5'\r"):await(" s]\n> ")
    repl:type("({ 5 })[1] * 7\r"):await("\n35\n> ")
    repl:type("junk\18* 7\18\r"):await("\n42\n> "):type("\18[2"):await("no match")
    repl:type("\b1\0050\r"):await("\n350\n")
    assert.equal(0, repl:await("> "):type(CTRL_D):status())
  end)

  it("colours values, errors and pictures, unless NO_COLOR is set", function()
    local lines = "{1, 'a'}\rerror('no', 0)\r"
      .. "image.display(torch.Tensor{1, 0, 0}:view(3, 1, 1):expand(3, 2, 2), {width = 2})\r"
    local coloured <close> = terminal { env = "NO_COLOR= COLORTERM=truecolor" }
    coloured:await(">"):type(lines):await('{\27[36m1\27[0m, \27[32m"a"\27[0m}'):await("\27[31mno\27[0m")
    coloured:await(("\27[38;2;255;0;0;48;2;255;0;0m▀"):rep(2) .. "\27[0m\n")
    local plain <close> = terminal {}
    plain:await("> "):type(lines):await('{1, "a"}\n'):await("\nno\n"):await("\n::\n")
    assert.not_matches("\27%[[%d;]*m", scratch.read(plain.screen))
    assert.same({ 0, 0 }, { coloured:await(">"):type(CTRL_D):status(), plain:await("> "):type(CTRL_D):status() })
  end)

  it("stops a forward between two kernels, and the model still works", function()
    local repl <close> = terminal { "--threads", "1" }
    repl:await("> "):type("m = nn.Module(); x = torch.ones(1000, 1000)\r"):await("\n> ")
    repl:type("function m:updateOutput(y) for _ = 1, n do y = torch.mm(y, x) end print('busy') return y end\r")
    repl:await("\n> "):type("n = 9000; m:forward(x)\r"):await("\nbusy\n")
    os.execute("sleep 0.2") -- so that the record is running
    repl:type(CTRL_C):await("interrupted!"):await("\n> "):type("n = 1; print(m:forward(x[{{1}}])[1][1])\r")
    assert.equal(0, repl:await("\n1000.0\n"):await("> "):type(CTRL_D):status())
  end)

  it("warns before Ctrl-C ends code that will not stop", function()
    local repl <close> = terminal {}
    repl:await("> "):type("while true do pcall(function() print('busy') while true do end end) end\r")
    repl:await("busy\n"):type(CTRL_C):await("busy\n"):type(CTRL_C):await("One more Ctrl-C"):type(CTRL_C)
    assert.equal(130, repl:status())
  end)

  it("has a recipe's model and data after Ctrl-C", function()
    local repl <close> = terminal { "-i", "tests/lua/train/toy.lua", "--epochs", "99999", "--out", scratch.folder() }
    repl:await("Saved"):type(CTRL_C):await("interrupted!"):await("At hand: "):await("> ")
    repl:type("model, #loader, run.step > 0\r"):await("\nnn.Linear(2 -> 1)\t4\ttrue\n> ")
    assert.equal(1, repl:type(CTRL_D):status())
  end)

  it("is not entered by a script that Ctrl-C ends", function()
    local script <close> = terminal { "-e", "print('busy') while true do end" }
    script:await("busy\n"):type(CTRL_C):await("interrupted!\nstack traceback")
    assert.equal(1, script:status())
  end)
end)
