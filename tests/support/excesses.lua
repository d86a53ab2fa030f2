-- Files that are past a limit, or that claim more than they hold. Each case is {name, what its refusal says, a function
-- that gives its content, and optionally the size to extend it to with zeros}.
local Archive = require "sys.archive"
local forged = require "tests.support.forged"
local pixels = require "tests.support.pixels"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local t7 = require "tests.support.t7"
local torch = require "torch"
local zlib = require "tests.support.zlib"

local excesses = {}

local MB = 1 << 20
local SIDE = 13000 -- of a square just within the limit on pixels
local object = t7.object
local bmp, jpeg, png, webp = forged.bmp, forged.jpeg, forged.png, forged.webp

local function safetensors(header) return string.pack("<s8", header) end
local function shaped(shape) return safetensors('{"x":{"dtype":"U8","data_offsets":[0,0],"shape":' .. shape .. "}}") end

local function legacy(pickle)
  return "\x80\2\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.M\xE9\3.N." .. pickle .. ".]."
end

-- A zip file in which an entry of `packed` bytes claims to unpack to `size`.
local function zip_claiming(name, packed, size)
  local file <close> = io.tmpfile()
  local archive = Archive(file, assert)
  if name ~= "data.pkl" then archive:add("a/data.pkl", "N.") end
  archive:add("a/" .. name, ("\0"):rep(packed))
  archive:finish()
  file:seek("set")
  local content = file:read("a")
  local at = content:find(string.pack("<I8I8", packed, packed), #content - 200, true)
  return content:sub(1, at - 1) .. string.pack("<I8", size) .. content:sub(at + 8)
end

local function doubling(make, leaf)
  for _ = 1, 60 do leaf = make(leaf) end
  return leaf
end

local function saved(value)
  local path = scratch.folder() .. "/saved"
  torch.save(path, value)
  return sys.read(path)
end

excesses.weights = {
  { "a long header", "limit of 100000000", function() return string.pack("<I8c1", 2000 * MB, "{") end, 2000 * MB + 8 },
  { "a deep header", "nested deeper", function() return safetensors('{"a":' .. ("["):rep(MB)) end },
  { "deep metadata", "limit of 200", function()
    return safetensors(('{"__metadata__":{"nnlua.value":"%s%s"}}'):format(("["):rep(201), ("]"):rep(201)))
  end },
  { "nine dimensions", "limit of 8", function() return shaped "[0,1,1,1,1,1,1,1,1]" end },
  { "a huge tensor", "limit of 1099511627776", function() return shaped "[1048577,1048576]" end },
  { "a long pickle", "limit of 1500000", function() return legacy(("K\1"):rep(2 * MB)) end },
  { "a pickle of lists", "limit of 1500000", function() return legacy(("]"):rep(MB)) end },
  { "a deep pickle", "limit of 200", function() return legacy("N" .. ("\x85"):rep(201)) end },
  { "a pickle that repeats text", "limit of 524288", function()
    local encode = "c_codecs\nencode\nq\1X" .. string.pack("<s4", ("a"):rep(MB // 16)) .. "U\6latin1\x86q\2"
    return legacy(encode .. "(" .. ("h\1h\2R"):rep(100000) .. "t")
  end },
  { "a pickle that repeats UTF-32", "limit of 524288", function()
    local scalar = "cnumpy.core.multiarray\nscalar\nq\1cnumpy\ndtype\nU\1U\x85RB"
    return legacy(scalar .. string.pack("<s4", ("a\0\0\0"):rep(10000)) .. "\x86q\2(" .. ("h\1h\2R"):rep(100000) .. "t")
  end },
  { "an expanded tensor", "limit of 16777216", function()
    local storage = "(U\7storagectorch\nByteStorage\nU\1aU\3cpuK\1tQ"
    local tensor = "ctorch._utils\n_rebuild_tensor\n(" .. storage .. "K\0J\1\0\0\1\x85K\0\x85tR"
    return legacy(tensor):gsub("%]%.$", "U\1a\x85.") .. string.pack("<s8", "x")
  end },
  { "a zip bomb", "unpacks to 1000000002 bytes", function() return zip_claiming("data/0", MB, 1000000000) end },
  { "a zipped pickle", "data.pkl unpacks to", function() return zip_claiming("data.pkl", 10000, 5 * MB) end },
  { "a zipped description", "about unpacks to", function() return zip_claiming("nnlua.about", 10000, 5 * MB) end },
  { "deep Torch7 tables", "limit of 20000", function()
    local pieces = {}
    for i = 1, 20001 do pieces[i] = string.pack("<i4i4i4i4i4", 3, i, 1, 5, 1) end
    return table.concat(pieces)
  end },
  { "an expanded weight", "limit of 524288", function()
    return t7.encode(object("nn.Linear", { weight = torch.ones(1):expand(1 << 15, 1 << 15) }))
  end },
  { "a Torch7 model that doubles", "limit of 524288", function()
    local function twice(child) return object("nn.Sequential", { modules = { child, child } }) end
    return t7.encode(doubling(twice, object("nn.Identity", {})))
  end },
  { "a deep model", "limit of 200", function()
    local nn = require "nn"
    local model = nn.Identity()
    for _ = 1, 101 do model = nn.Sequential():add(model) end
    return saved(model)
  end },
  { "a MindSpore shape", "limit of 1099511627776", function()
    return "\n\15\n\1a\x12\10\8" .. ("\xFF"):rep(8) .. "\1"
  end },
}

local function element(kind, content) return string.pack("<I4s4", kind, content) .. ("\0"):rep(-#content % 8) end
local function mat(content) return (" "):rep(124) .. "\0\1IM" .. content end
local function array(class, rows, content)
  local heading = element(6, string.pack("<I8", class)) .. element(5, string.pack("<i4i4", rows, 1)) .. element(1, "x")
  return element(14, heading .. content)
end
local function packed(claimed, zeros)
  return string.pack("<I4s4", 15, zlib.compress(string.pack("<I4I4", 14, claimed), zeros))
end

excesses.matfile = {
  { "a long file", "more bytes than the limit of 268435456", function() return mat "" end, 2000 * MB },
  { "a bomb", "more unpacked bytes than the limit", function() return mat(packed(1000 * MB, 1000 * MB)) end },
  { "several bombs", "more unpacked bytes than", function() return mat(packed(200 * MB, 200 * MB):rep(2)) end },
  { "a hidden bomb", "longer than it says", function() return mat(packed(64, 1000 * MB)) end },
  { "a false claim", "ends early", function() return mat(packed(200 * MB, 0)) end },
  { "many cells", "limit of 50000", function() return mat(array(1, 60000, element(14, ""):rep(60000))) end },
  { "many numbers", "bytes of numbers than", function() return mat(array(6, 40 * MB, element(2, ""))) end },
  { "nine dimensions", "limit of 8", function()
    return mat(element(14, element(6, string.pack("<I8", 6)) .. element(5, ("\1\0\0\0"):rep(9))))
  end },
  { "deep cells", "limit of 200", function()
    local cell = element(14, "")
    for _ = 1, 201 do cell = array(1, 1, cell) end
    return mat(cell)
  end },
}

local PIXELS, CLAIM = "is over the limit of 178956970 pixels", "and the limit for a file of"

-- Of grey pixels that are said to be deflated.
local function tiff(side, tags)
  tags = tags or {}
  tags.width, tags.height, tags.compression, tags.photometric = side, side, 8, 1
  return forged.tiff(tags, ("\0"):rep(8))
end

excesses.image = {
  { "a huge JPEG", PIXELS, function() return jpeg("JPEG", 20000) end },
  { "a huge PNG", PIXELS, function() return png(20000, 20000) end },
  { "a huge BMP", PIXELS, function() return bmp(15000, 24, 0) end, 700 * MB },
  { "a huge PPM", PIXELS, function() return "P6 20000 20000 255\n" end, 1200 * MB },
  { "a huge TIFF", PIXELS, function() return tiff(20000) end },
  { "a huge WebP", PIXELS, function() return webp(16000, 100) end },
  { "a wide PNG", "limit of 1000000 pixels on a side", function() return png(100000000, 1) end },
  { "a long file", "limit of 1073741824 bytes", function() return pixels.file "JPEG" end, 2000 * MB },
  { "many scans", "limit of 256", function()
    local file = jpeg("progressive JPEG", 4000)
    return file:sub(1, -3) .. file:match("^.*(\xFF\xDA.*)\xFF\xD9$"):rep(10000) .. "\xFF\xD9"
  end },
  { "many markers", "truncated", function() return "\xFF\xD8" .. ("\xFF\xE1\0\2"):rep(MB // 4) end },
  { "a long PNG chunk", "truncated", function() return png(1, 1):sub(1, 33) .. "\x7F\0\0\0tEXt" end },
  { "PNG text bombs", "truncated", function()
    return png(1, 1, forged.chunk("zTXt", "a\0\0" .. zlib.compress("", 7 * MB)):rep(40))
  end },
  { "a huge tile", "limit of 67108864 bytes", function()
    return tiff(16, { tileWidth = 32768, tileHeight = 32768 })
  end },
  { "many samples", CLAIM, function() return tiff(200, { samples = 50000 }) end },
  { "a claiming JPEG", CLAIM, function() return jpeg("progressive JPEG", SIDE) end },
  { "a claiming PNG", CLAIM, function() return png(SIDE, SIDE) end },
  { "a claiming BMP", CLAIM, function() return bmp(SIDE, 8, 1) end },
  { "a claiming PGM", CLAIM, function() return "P5 13000 13000 255\n" end },
  { "a claiming TIFF", CLAIM, function() return tiff(SIDE) end },
  { "a claiming WebP", CLAIM, function() return webp(SIDE, 100) end },
  -- These are long enough for their claims, but hold something else.
  { "a padded JPEG", "Corrupt JPEG data", function() return jpeg("progressive JPEG", 7000, 100) end },
  { "a padded PNG", "Not enough image data", function() return png(7000, 7000) end, MB },
  { "a padded BMP", "truncated", function() return bmp(SIDE, 8, 1, ("\1\0"):rep(MB)) end },
  { "a padded TIFF", "strip 1 is damaged", function() return tiff(9000) end, MB },
  { "a padded WebP", "damaged", function() return webp(7000, MB) end },
}

excesses.config = {
  { "a long file", "the limit is 1 MB", function() return "#" end, 2000 * MB },
  { "deep lists", "the limit is 16 levels", function() return "skipped: " .. ("["):rep(MB - 10) end },
  { "many values", "over 20000 keys and values", function() return "a: [" .. ("1,"):rep(500000) .. "]" end },
  { "a long key", "limit of 256 bytes", function() return "? " .. ("k"):rep(MB // 2) .. "\n: 1" end },
  { "many aliases", "aliases repeat too much", function()
    return "a: &a " .. ("x"):rep(MB // 2) .. "\nb: [" .. ("*a,"):rep(9000) .. "]"
  end },
}

excesses.list = {
  { "a long file", "the limit is 128 MB", function() return "a" end, 2000 * MB },
  { "a long line", "the limit is 16384 bytes", function() return ("a"):rep(16 * MB) end },
}

excesses.json = {
  { "deep lists", "the limit is 1000 levels", function() return ("["):rep(16 * MB) end },
  { "a long entry", "the limit is 4 MB", function() return "[[" .. ("{},"):rep(16 * MB) end },
}

excesses.coco = {
  { "a wide image", "from 1 to 65535", function() return '{"images":[{"id":1,"width":65536,"height":1}]}' end },
}

excesses.KINDS = { "weights", "matfile", "image", "config", "list", "json", "coco" }

-- Writes a case's file. Its zeros take no room on the disk.
function excesses.write(path, case)
  scratch.write(path, case[3]())
  local file <close> = assert(io.open(path, "r+b"))
  if case[4] then assert(file:seek("set", case[4] - 1) and file:write("\0")) end
  return path
end

local READERS = {
  weights = 'require("train.weights").read(path)', matfile = 'require("matfile").variable(path, "x")',
  image = 'image.load(path, nil, "byte")', config = 'require("train.yaml").read(path, { unread = { skipped = true } })',
  list = 'require("sys.text").lines(path)()', json = 'require("sys.records")(path, function() end)',
  coco = 'require("pose.dataset").load { annotations = path }',
}
local CHILD = [[
  for _, path in ipairs { %s } do
    local _, problem = pcall(function() %s end)
    print(os.clock(), sys.peakMemory(), require("nnlua.mistake").is(problem) and problem or "no mistake")
    collectgarbage()
  end]]

-- Reads files in one process, under a cap of 1 GB unless it is sanitized. Gives each one's `message`, and the
-- process's `seconds` and `peak` memory so far.
function excesses.refusals(kind, paths)
  local quoted, refusals = {}, {}
  for i, path in ipairs(paths) do quoted[i] = ("%q"):format(path) end
  local status, out, err = program.execute {
    "sh", "-c", (program.isSanitized and "" or "ulimit -v 1048576 && ") .. 'exec "$@"', "sh",
    program.path, "--threads", 1, "-e", CHILD:format(table.concat(quoted, ", "), READERS[kind]),
  }
  assert(status == 0, err)
  for seconds, peak, message in out:gmatch("(%S+)\t(%d+)\t(.-)\n") do
    refusals[#refusals + 1] = { seconds = tonumber(seconds), peak = tonumber(peak), message = message }
  end
  return refusals
end

return excesses
