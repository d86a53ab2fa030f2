-- Images for tests, and the answers that tests/oracle/image.py recorded for them.
local json = require "sys.json"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local pixels = { answers = json.decode(scratch.read "tests/oracle/image.json") }

-- A contiguous CxHxW image of bytes with no symmetry.
function pixels.pattern(channels, height, width)
  local planes = {}
  for c = 1, channels do
    planes[c] = {}
    for y = 1, height do
      planes[c][y] = {}
      for x = 1, width do planes[c][y][x] = (c * 71 + y * y * 13 + x * 29 + x * y * 7) % 256 end
    end
  end
  return torch.ByteTensor(planes)
end

-- The shape of a byte or float tensor, and the FNV-1a hash of its elements' bytes.
function pixels.digest(x)
  local format, hash = x:dtype() == "byte" and "B" or "<f", 0x811C9DC5
  for _, element in ipairs(x:view(x:nElement()):totable()) do
    for _, byte in ipairs { format:pack(element):byte(1, -1) } do hash = (hash ~ byte) * 0x01000193 & 0xFFFFFFFF end
  end
  return ("%s %08x"):format(table.concat(x:size(), "x"), hash)
end

function pixels.unhex(text) return (text:gsub("..", function(hex) return string.char(tonumber(hex, 16)) end)) end

-- The content of a recorded file.
function pixels.file(name)
  for _, case in ipairs(pixels.answers.files) do
    if case.name == name then return pixels.unhex(case.file) end
  end
  error("no file is recorded as " .. name)
end

return pixels
