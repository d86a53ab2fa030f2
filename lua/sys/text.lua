-- Text files that a person may have written, on any system.
local core = require "sys.core"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local text = { MAX_BYTES = 128 << 20, MAX_LINE = 16 << 10 }

local CHUNK = 1 << 20
local UTF8_MARK = "\u{FEFF}"
local WIDE_MARKS = { ["\xFF\xFE"] = "UTF-16LE", ["\xFE\xFF"] = "UTF-16BE" }

---Whether a file that starts so is UTF-16.
---@param start string
---@return boolean
function text.isWide(start) return WIDE_MARKS[start:sub(1, 2)] ~= nil end

---@param path string
---@return string
local function read_bytes(path)
  local file <close>, chunks = sys.open(path, "rb"), {}
  local size = file:seek("end") or 0 -- a pipe has none
  file:seek("set")
  while math.max(size, (#chunks - 1) * CHUNK + 1) <= text.MAX_BYTES do
    local chunk, reason = file:read(CHUNK)
    if reason then mistake.raise("cannot read %s: %s", path, reason) end
    if not chunk then return table.concat(chunks) end
    chunks[#chunks + 1] = chunk
  end
  return mistake.raise("%s is too large for a text file: the limit is %d MB", path, text.MAX_BYTES >> 20)
end

---@param whole string
---@return string
local function with_newlines(whole) return whole:find("\r", 1, true) and whole:gsub("\r\n?", "\n") or whole end

---A file's text as UTF-8, without a byte-order mark and with "\n" between lines. The file must be UTF-8, or UTF-16
---with a mark: other encodings cannot be told apart.
---@param path string
---@return string
function text.read(path)
  local whole, is_valid = read_bytes(path), true
  if text.isWide(whole) then whole, is_valid = core.toUtf8(whole, WIDE_MARKS[whole:sub(1, 2)]) end
  local bad = whole:find("\0", 1, true) or select(2, utf8.len(whole)) or not is_valid and #whole + 1
  if bad then
    local _, before = with_newlines(whole:sub(1, bad - 1)):gsub("\n", "")
    mistake.raise("%s:%d: this is not UTF-8 text; save the file as that", path, before + 1)
  end
  return with_newlines(whole:sub(1, #UTF8_MARK) == UTF8_MARK and whole:sub(#UTF8_MARK + 1) or whole)
end

---@param line string
---@return string # without the spaces around it
function text.trim(line) return line:match("^.*%S", line:find("%S") or #line + 1) or "" end

---Iterates over the entries of a list: each line, and its number. Left out are blank lines, a spreadsheet's empty rows,
---and comments, which start with #.
---@param path string
---@return fun(): string?, integer
function text.lines(path)
  local whole, at, number = text.read(path), 1, 0
  return function()
    while at <= #whole do
      local after = whole:find("\n", at, true) or #whole + 1
      number = number + 1
      if after - at > text.MAX_LINE then
        mistake.raise("%s:%d: the line is too long: the limit is %d bytes", path, number, text.MAX_LINE)
      end
      local line = whole:sub(at, after - 1)
      at = after + 1
      if line:find("[^%s,;]") and line:match("%S") ~= "#" then return line, number end
    end
    return nil, number
  end
end

return text
