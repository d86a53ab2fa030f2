-- Names may hold any bytes, and a terminal would obey some of them.
local CONTROLS, WIDE_CONTROLS = "[\0-\8\11-\31\127]", "\xC2[\x80-\x9F]"

---@param bytes string
---@return string
local function escaped(bytes) return (("\\x%02x"):rep(#bytes)):format(bytes:byte(1, -1)) end

---The text with \xNN for each byte that is not UTF-8, or is of a control character other than a newline or a tab.
---@param text string
---@return string
return function(text)
  local pieces, from = {}, 1
  repeat
    local _, bad = utf8.len(text, from)
    pieces[#pieces + 1] = text:sub(from, (bad or 0) - 1) .. (bad and escaped(text:sub(bad, bad)) or "")
    from = (bad or 0) + 1
  until not bad
  return (table.concat(pieces):gsub(CONTROLS, escaped):gsub(WIDE_CONTROLS, escaped))
end
