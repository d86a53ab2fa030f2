local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local text = require "sys.text"

local path = scratch.folder() .. "/list.txt"

describe("a text file", function()
  it("reads the same from any system", function()
    for _, bytes in ipairs {
      "é\n😀\n", "é\r\n😀\r\n", "é\r😀\r", "\u{FEFF}é\r\n😀\n",
      "\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\0\xDE\n\0", "\xFE\xFF\0\xE9\0\n\xD8\x3D\xDE\0\0\n",
    } do
      assert.equal("é\n😀\n", text.read(scratch.write(path, bytes)))
    end
    assert.equal("", text.read(scratch.write(path, "")))
  end)

  it("is not guessed at in another encoding", function()
    for bytes, line in pairs {
      ["a\r\ncaf\xE9"] = 2, ["a\0\n\0"] = 1, ["\xFF\xFEa\0\n\0b"] = 2, ["\xFF\xFE\0\xD8a\0"] = 1,
      ["\xFF\xFE\0\0a\0\0\0"] = 1,
    } do
      local _, problem = pcall(text.read, scratch.write(path, bytes))
      assert.equal(("%s:%d: this is not UTF-8 text; save the file as that"):format(path, line), problem.message)
    end
  end)

  it("lists its entries by their lines' numbers", function()
    local found = {}
    for line, number in text.lines(scratch.write(path, "\n # note\na #1\n;,\t\n\nb")) do found[number] = line end
    assert.same({ [3] = "a #1", [6] = "b" }, found)
  end)
end)

describe("under a memory limit of 1 GB", function()
  local function refusal(code, file)
    local status, _, errors = program.execute {
      "sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh", program.path, "-e", code:format(file),
    }
    assert.equal(1, status, errors)
    return errors
  end
  local LINES, RECORDS = "for _ in require 'sys.text'.lines %q do end", "require 'sys.records'(%q, function() end)"
  local case = program.isSanitized and pending or it

  case("a list past a limit is refused", function()
    assert.matches("/dev/zero is too large for a text file: the limit is 128 MB\n$", refusal(LINES, "/dev/zero"))
    scratch.write(path, ("x"):rep(16384) .. "\n" .. ("x"):rep(16385))
    assert.matches(":2: the line is too long: the limit is 16384 bytes\n$", refusal(LINES, path))
  end)

  case("JSON past a limit is refused", function()
    scratch.write(path, ("["):rep(1 << 22))
    assert.matches("nested too deeply: the limit is 1000 levels\n$", refusal(RECORDS, path))
    scratch.write(path, "[1,[" .. ("{},"):rep(1 << 22))
    assert.matches("the entry at byte 4 is too long: the limit is 4 MB\n$", refusal(RECORDS, path))
  end)
end)
