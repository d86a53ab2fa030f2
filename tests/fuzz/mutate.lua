-- Random changes to bytes and to nested tables. All randomness is math.random's, so a seed fixes them.
local json = require "sys.json"
local torch = require "torch"

local mutate = {}

local random = math.random
local INTEGERS = {
  0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 64, 127, 128, 255, 256, 1000, 4096, 32767, 32768, 65535, 65536, 1 << 24,
  1 << 28, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 48, 1 << 53, 1 << 62, math.maxinteger, math.mininteger,
  -1, -2, -128, -32768, -(1 << 31),
}
local FLOATS = { 0.5, -0.5, 1e-320, 1e9, 1e19, 1e308, -1e308, math.huge, -math.huge, 0 / 0 }
local NUMERALS = { "1e999", "-0", "0x10", "1e-4", "0.1", ".", "-", "1e", "nan", "inf", "99999999999999999999", "010" }
local WIDTHS = { 1, 2, 2, 4, 4, 4, 8 }

function mutate.pick(list) return list[random(#list)] end

local pick = mutate.pick

-- Mostly short.
local function length(most) return random(math.min(most, 1 << random(0, 8))) end

local function replace(text, at, count, new) return text:sub(1, at - 1) .. new .. text:sub(at + count) end

local function piece_of(text)
  local at = random(#text + 1)
  return text:sub(at, at + length(#text + 1) - 1)
end

local function packed(value, width, order)
  return string.pack(order .. "I" .. width, width == 8 and value or value & (1 << 8 * width) - 1)
end

local function replace_next(text, at, pattern, new)
  local first, last = text:find(pattern, at)
  return first and replace(text, first, last - first + 1, new) or text
end

-- Each is given the text, a place in it, and what `mutate.bytes` was given to draw from.
local EDITS = {
  function(text, at) return replace(text, at, 1, string.char(text:byte(at) ~ 1 << random(0, 7))) end,
  function(text, at) return replace(text, at, 1, string.char(random(0, 255))) end,
  function(text, at) return replace(text, at, 1, string.char(random(0, 16))) end,
  function(text, at) return replace(text, at, 1, string.char((text:byte(at) + random(-4, 4)) % 256)) end,
  function(text, at)
    local width = pick(WIDTHS)
    return replace(text, at, width, packed(pick(INTEGERS), width, pick { "<", "<", ">" }))
  end,
  function(text, at) return replace(text, at, length(#text), "") end,
  function(text, at) return random(4) == 1 and text:sub(1, at - 1) or replace(text, at, 0, piece_of(text)) end,
  function(text, at) return replace(text, at, 0, text:sub(at, at + length(16) - 1):rep(1 << random(11))) end,
  function(text, at, pool)
    local piece = piece_of(pick(pool.inputs))
    return replace(text, at, pick { 0, #piece }, piece)
  end,
  function(text, at, pool)
    local other = pick(pool.inputs)
    return text:sub(1, at) .. other:sub(random(#other + 1))
  end,
  function(text, at, pool)
    local token = pick(pool.tokens)
    return replace(text, at, pick { 0, 1, #token }, token)
  end,
  function(text, at, pool) return replace_next(text, at, "%a[%w_]+", pick(pool.tokens)) end,
  function(text, at) return replace_next(text, at, "%d+", tostring(pick(pick { INTEGERS, INTEGERS, NUMERALS }))) end,
}

-- A few edits. `pool` has the other `inputs`, and the format's `tokens`.
function mutate.bytes(text, pool)
  for _ = 1, pick { 1, 1, 1, 2, 2, 3, 6 } do
    text = text == "" and pick(pool.tokens) or pick(EDITS)(text, random(#text), pool)
  end
  return text
end

-- Copies the tables in `value`, and lists each of their slots.
local function copy(value, slots, copies)
  if value == json.null then return 0 / 0 end -- which is written as null again
  if type(value) ~= "table" then return math.type(value) and math.tointeger(value) or value end
  if copies[value] then return copies[value] end
  local new = {}
  copies[value] = new
  for _, key in ipairs(torch.keys(value)) do
    new[key], slots[#slots + 1] = copy(value[key], slots, copies), { new, key }
  end
  return setmetatable(new, getmetatable(value))
end

local function replacement(old, slots, pool)
  local kind = random(10)
  if kind <= 2 then return pick(INTEGERS) end
  if kind == 3 then return pick(FLOATS) end
  if kind == 4 then return pick(pool.values or pool.tokens) end
  if kind == 5 then return pick { true, false, "", {}, { {} }, { old }, { old, old }, { a = old } } end
  if kind <= 7 and type(old) == "number" then return old + random(-2, 2) end
  if kind <= 7 and type(old) == "string" then return random(2) == 1 and pick(pool.tokens) or mutate.bytes(old, pool) end
  local other = pick(slots)
  return copy(other[1][other[2]], {}, {})
end

-- A copy of a table in which a few values, at any depth, are replaced, added or gone. `pool.values` may offer some.
function mutate.tree(root, pool)
  local slots = {}
  root = copy(root, slots, {})
  for _ = 1, #slots > 0 and pick { 1, 1, 2, 4 } or 0 do
    local holder, key = table.unpack(pick(slots))
    local is_listed, action = math.type(key) == "integer" and key >= 1 and key <= #holder, random(8)
    local new = replacement(holder[key], slots, pool)
    if action == 1 and is_listed then
      table.remove(holder, key)
    elseif action == 2 and is_listed then
      holder[#holder + 1] = new
    elseif action <= 2 then
      holder[action == 1 and key or pick(pool.tokens)] = action == 2 and new or nil
    else
      holder[key] = new
    end
  end
  return root
end

-- JSON that is still JSON.
function mutate.json(text, pool) return json.encode(mutate.tree(assert(json.decode(text)), pool)) end

-- The words of a text, as tokens.
function mutate.words(text, list)
  list = list or {}
  for word in text:gmatch("%S+") do list[#list + 1] = word end
  return list
end

return mutate
