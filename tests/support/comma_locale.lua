-- A locale with German's decimal comma and a dictionary's order, made so that none need be installed. Compiling
-- de_DE.UTF-8 itself would take seconds.
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local NAME = "de_DE"

local folder, characters, order = scratch.folder(), {}, {}
for byte = 0, 127 do
  characters[byte + 1], order[byte + 1] = ("<U%04X> \\x%02x"):format(byte, byte), byte
end
table.sort(order, function(a, b)
  local first, second = string.char(a):lower():byte(), string.char(b):lower():byte()
  return first < second or first == second and a > b
end)
for i, byte in ipairs(order) do order[i] = ("<U%04X>"):format(byte) end

local map = ("<code_set_name> ANSI_X3.4-1968\nCHARMAP\n%s\nEND CHARMAP\n"):format(table.concat(characters, "\n"))
local definition = ([[
LC_NUMERIC
decimal_point ","
thousands_sep "."
grouping 3
END LC_NUMERIC
LC_COLLATE
order_start forward
%s
UNDEFINED
order_end
END LC_COLLATE
]]):format(table.concat(order, "\n"))

-- It warns of the categories that are left out, so its status says nothing.
local _, _, said = program.execute {
  "localedef", "--force", "--charmap", scratch.write(folder .. "/map", map),
  "--inputfile", scratch.write(folder .. "/definition", definition), folder .. "/" .. NAME,
}
local env = { LOCPATH = folder, LC_ALL = NAME }
assert(select(2, program.execute { "printf", "%.1f", "1", env = env }) == "1,0", said)

-- The environment of a user who has chosen it.
return env
