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

  it("warns that a local will not last", function()
    assert.matches("^note: a local", (select(2, session("local x = 1"))))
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

  it("is not entered by a script that Ctrl-C ends", function()
    local script <close> = terminal { "-e", "print('busy') while true do end" }
    script:await("busy\n"):type(CTRL_C):await("interrupted!\nstack traceback")
    assert.equal(1, script:status())
  end)
end)
