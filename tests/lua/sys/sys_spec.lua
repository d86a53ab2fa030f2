local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"

describe("sys", function()
  it("has clocks finer than a second", function()
    local start = sys.clock()
    os.execute("sleep 0.02")
    assert.is_true(sys.clock() - start >= 0.02)
    assert.near(os.time(), sys.time(), 2)
  end)

  it("sees memory that has been used", function()
    local text = ("x"):rep(sys.peakMemory() + 1000000)
    assert.is_true(sys.peakMemory() > #text)
  end)

  it("computes zlib's CRC-32, also in pieces", function()
    assert.equal(0xCBF43926, sys.crc32("123456789"))
    assert.equal(0xCBF43926, sys.crc32("6789", sys.crc32("12345")))
  end)

  it("quotes any text as one word of a command", function()
    for _, text in ipairs {
      "plain/a.b", "", "a b", "it's", "$(echo no)", "`x`;*", "[1,2]", "two\nlines", "\27]0;it's\7\xff", "~",
    } do
      local shell <close> = assert(io.popen("printf '<%s>' " .. sys.quote(text)))
      assert.equal("<" .. text .. ">", shell:read("a"))
    end
  end)

  it("finds a path's folder", function()
    for path, parent in pairs { ["a/b"] = "a", ["a//b/"] = "a", a = ".", ["/a"] = "/", ["/"] = "/" } do
      assert.equal(parent, sys.parent(path))
    end
  end)

  it("makes nested folders, and names a file that is in the way", function()
    local top = scratch.folder()
    sys.makeFolder(top .. "/a/b/c/")
    assert.is_true(sys.isFolder(top .. "/a/b/c"))
    local _, problem = pcall(sys.makeFolder, scratch.write(top .. "/file") .. "/below")
    assert.is_true(mistake.is(problem))
    assert.matches(top .. "/file", tostring(problem), 1, true)
  end)

  describe("replace", function()
    it("leaves the old file, and nothing else, when writing fails", function()
      local folder = scratch.folder()
      sys.replace(folder .. "/file", "old")
      local _, problem = pcall(sys.replace, folder .. "/file", function(file, check)
        file:write("new")
        check(nil, "No space left on device")
      end)
      assert.equal(("cannot write %s/file: No space left on device"):format(folder), tostring(problem))
      assert.equal("old", sys.read(folder .. "/file"))
      assert.same({ "file" }, sys.list(folder))
    end)

    it("notices a failed write that its caller ignored", function()
      local path = scratch.write(scratch.folder() .. "/file", "old")
      local script = scratch.write(path .. ".lua", [[
        print(pcall(require("sys").replace, arg[1], function(file) file:write(("x"):rep(100000)) end))]])
      local limited = 'trap "" XFSZ; ulimit -f 8; exec "$@"'
      local env = { GCOV_PREFIX = scratch.folder() } -- or the limit would cut coverage's files short
      local _, out = program.execute { "sh", "-c", limited, "sh", program.path, script, path, env = env }
      assert.matches("^false\tcannot write", out)
      assert.equal("old", sys.read(path))
    end)

    it("replaces only ordinary files", function()
      local folder = scratch.folder()
      assert.is_false(pcall(sys.replace, folder, "text"))
      assert.equal("directory", lfs.attributes(folder, "mode"))
    end)
  end)

  it("holds a lock until it is closed or its process is killed", function()
    local path = scratch.folder() .. "/lock"
    local lock = assert(sys.lock(path))
    assert.is_nil(sys.lock(path))
    lock:close()
    local script = scratch.write(path .. ".lua", [[
      local held = assert(require("sys").lock(arg[1])); os.execute("kill -9 $PPID")]])
    assert.equal(128 + 9, (program.run { script, path }))
    assert(sys.lock(path)):close()
  end)
end)

describe("sys.json", function()
  local json = require "sys.json"

  it("sorts keys, and tells integers from floats", function()
    assert.equal('{"a":[1,2.0,true],"b":[],"c":0.00035}', json.encode { c = 3.5e-4, b = {}, a = { 1, 2.0, true } })
  end)

  it("loses no digits", function()
    for _, number in ipairs { 1 / 3, 0.1 + 0.2, 5e-324, 1.7976931348623157e308, -2 ^ 53 } do
      assert.equal(number, json.decode(json.encode(number)))
    end
    assert.equal("9223372036854775807", json.encode(math.maxinteger))
    assert.equal("[null,null]", json.encode { 0 / 0, math.huge })
  end)

  it("keeps text as text", function()
    local text = 'a "b" \\ \n\0\1 é'
    assert.equal(text, json.decode(json.encode(text)))
    assert.equal([["caf\udce9é"]], json.encode("caf\xE9é"))
  end)

  it("skips a byte-order mark, and explains what it cannot read", function()
    assert.same({ 1 }, json.decode("\xEF\xBB\xBF[1]"))
    local value, reason = json.decode("[1,")
    assert.is_nil(value)
    assert.is_string(reason)
  end)
end)
