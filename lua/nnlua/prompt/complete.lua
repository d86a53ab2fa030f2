-- What Tab does: completes a variable, a field, a method, a path in a string, or a module's name after `require`.
local lfs = require "lfs"
local names = require "nnlua.prompt.names"
local scope = require "nnlua.scope"
local terminal = require "sys.terminal"
local text = require "nnlua.prompt.text"

local MOST_LISTED = 200
local KEYWORDS = "and break else elseif end false for function goto local nil not repeat return then true until while"

---The string that is open at the end of a line.
---@param line string
---@return string? content
---@return string? before it and its quote
local function open_string(line)
  local quote, start, escaped = nil, 0, false
  for at, character in line:gmatch "()(.)" do
    if character == quote and not escaped then
      quote = nil
    elseif not quote and character:find "['\"]" then
      quote, start = character, at --[[@as integer]]
    end
    escaped = character == "\\" and not escaped
  end
  if quote then return line:sub(start + 1), line:sub(1, start) end
end

---@param folder string empty, or ending in a slash
---@return table<string, string> # the kind of each entry
local function entries_of(folder)
  local entries = {}
  pcall(function()
    for name in lfs.dir(folder == "" and "." or folder) do
      entries[name] = name ~= "." and name ~= ".." and lfs.attributes(folder .. name, "mode") or nil
    end
  end)
  return entries
end

-- Each source gives the word being typed, and each candidate with what follows it once it is the only one.

local function paths(typed, quote)
  local folder, word = typed:match "^(.-)([^/]*)$"
  local candidates = {}
  for name, kind in pairs(entries_of((folder:gsub("\\(.)", "%1")))) do
    local spelled = ("%q"):format(name):sub(2, -2):gsub("\\\n", "\\n"):gsub("'", quote == "'" and "\\'" or "'")
    if name:find "^[^.]" or word:find "^%." then
      candidates[kind == "directory" and spelled .. "/" or spelled] = kind == "directory" and "" or quote
    end
  end
  return word, candidates
end

local function modules(typed, quote)
  local package_name, word = typed:match "^(.-)([^.]*)$"
  local candidates = {}
  for root in package.path:gmatch "([^;]*)%?%.lua" do
    for name, kind in pairs(entries_of(root .. package_name:gsub("%.", "/"))) do
      local module = name:match(kind == "directory" and "^[%w_]+$" or "^([%w_]+)%.lua$")
      if module and module ~= "init" then candidates[module] = kind == "directory" and "" or quote end
    end
  end
  return word, candidates
end

---The chain of names and indices that `code` ends in.
local function last_chain(code)
  local start = #code + 1
  repeat
    local head = code:sub(1, start - 1)
    local earlier = head:find "%b[]$" or not head:find "%.%.$" and (head:find "[%w_]+$" or head:find "%.$")
    start = earlier or start
  until not earlier
  return code:sub(start)
end

local function members(line)
  local before, word = line:match "^(.-)([%w_]*)$"
  local code, separator = before:match "^(.*[^.])([.:])$"
  local holder, candidates, asks_help = scope.variables, {}, line:find "^%s*%?"
  if code then holder = names.evaluate(last_chain(code)) end
  for key in pairs(holder ~= nil and names.keys(holder) or {}) do
    -- Reading a global could load a library, and reading an output could compute it.
    local value = key:sub(1, #word) == word and key ~= "output" and (code or rawget(holder, key) or rawget(_G, key))
      and select(2, pcall(function() return holder[key] end))
    local is_hidden = key:find "^__" and not word:find "^__"
    if not is_hidden and (separator ~= ":" or type(value) == "function") then
      local is_class = type(value) == "table" and (debug.getmetatable(value) or {}).__call
      candidates[key] = not asks_help and (type(value) == "function" or is_class) and "(" or ""
    end
  end
  for keyword in (code and "" or KEYWORDS):gmatch "%a+" do candidates[keyword] = "" end
  return word, candidates
end

---@param first string
---@param last string of the sorted matches
local function common_start(first, last)
  local length = 0
  while length < #first and first:byte(length + 1) == last:byte(length + 1) do length = length + 1 end
  while first:find("^[\x80-\xBF]", length + 1) and length > 0 do length = length - 1 end -- never half a character
  return first:sub(1, length)
end

---@param line string up to the cursor
---@return string? insertion
---@return string? listing
return function(line)
  local typed, before = open_string(line)
  local word, candidates
  if typed and before then
    word, candidates = (before:find "require%s*%(?%s*.$" and modules or paths)(typed, before:sub(-1))
  elseif line:find "%f[%w_][%a_][%w_]*$" or line:find "[%w_%]][.:]$" then
    word, candidates = members(line)
  else
    return "\t" -- indentation, as in pasted code
  end

  local matches = {}
  for name in pairs(candidates) do matches[#matches + 1] = name:sub(1, #word) == word and name or nil end
  table.sort(matches)
  if #matches <= 1 then return matches[1] and matches[1]:sub(#word + 1) .. candidates[matches[1]] end
  local common = common_start(matches[1], matches[#matches])
  if #common > #word then return common:sub(#word + 1) end
  local listing = text.columns(table.move(matches, 1, math.min(#matches, MOST_LISTED), 1, {}), (terminal.size()))
  return nil, #matches > MOST_LISTED and ("%s\n... %d more"):format(listing, #matches - MOST_LISTED) or listing
end
