local Archive = require "sys.archive"
local open_zip = require "sys.zip"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local path = scratch.folder() .. "/file.zip"

local function write(fill)
  local file <close> = assert(io.open(path, "wb"))
  local archive = Archive(file, assert)
  fill(archive, file)
  archive:finish()
  return path
end

describe("a zip file", function()
  it("may have an entry of over 4 GiB, and tensors after it", function()
    local size = (1 << 32) + 5
    write(function(archive, file)
      archive:stream("a/hole", size, function() return file:seek("cur", size - 1) and file:write("\0") and 0 end)
      archive:add("a/data.pkl", "(U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\2tQ.")
      archive:add("a/data/k", string.pack("<ff", 1.5, -2))
    end)
    local archive <close> = assert(open_zip(path))
    assert.equal(size, archive:entries()[1].size)
    assert.same({ 1.5, -2 }, torch.load(path):totable())
  end)

  it("may have over 65535 entries", function()
    local count = 65540
    write(function(archive)
      for place = 1, count do archive:add(tostring(place), place == count and "last" or "") end
    end)
    local archive <close> = assert(open_zip(path))
    local entries = archive:entries()
    local last <close> = assert(archive:open(entries[#entries].index))
    assert.same({ count, "last" }, { #entries, last:read("a") })
  end)

  it("fails to read an entry once it is closed", function()
    local entry
    do
      local archive <close> = assert(open_zip(write(function(new) new:add("name", "text") end)))
      entry = assert(archive:open(0))
      assert.is_nil((archive:open(1)))
    end
    assert.is_nil((entry:read(1)))
    assert.is_true(entry:close())
  end)
end)
