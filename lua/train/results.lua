-- Files that take records one at a time, so that they need no memory and an interrupted run keeps what it had done.
local csv = require "sys.csv"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local results = {}

---@class train.Table how records look as CSV. Each row starts with its record's `path` and ends with its `error`
---@field columns string[] the headings between those two
---@field rows fun(record: table): any[][] their values. A record with no rows gets an empty one

---@class train.Format
---@field encode fun(record: table): string
---@field opening string?
---@field between string?
---@field closing string?

---@class train.Results
---@field path string
---@field private format train.Format
---@field private file file*?
---@field private started boolean?
local Results = {}
Results.__index = Results

---Adds one input's result.
---@param record any
function Results:add(record)
  sys.append(self.file, self.path, (self.started and self.format.between or "") .. self.format.encode(record))
  self.started = true
end

---Completes the file, also as the end of a `<close>` variable's block.
function Results:close()
  local file <close> = self.file
  self.file = nil
  if file then sys.append(file, self.path, self.format.closing or "") end
end

Results.__close = Results.close

---@param path string
---@param format train.Format
---@return train.Results
local function open(path, format)
  sys.makeFolder(sys.parent(path))
  local file = sys.open(path, "wb")
  sys.append(file, path, format.opening or "")
  return setmetatable({ path = path, format = format, file = file }, Results)
end

---@param layout train.Table
---@return train.Format
local function as_csv(layout)
  local count = #layout.columns
  local function line(first, values, last)
    local fields = table.move(values, 1, count, 2, { first })
    fields[count + 2] = last
    return csv.line(fields, count + 2)
  end
  local function encode(record)
    local rows, lines = record.error and {} or layout.rows(record), {}
    for i = 1, math.max(1, #rows) do lines[i] = line(csv.path(record.path), rows[i] or {}, record.error) end
    return table.concat(lines)
  end
  return { opening = line("path", layout.columns, "error"), encode = encode }
end

---A JSON list with a record on each line.
---@param path string
---@param key string? makes the list this field of an object
---@return train.Results
function results.list(path, key)
  local opening, closing = key and "{" .. json.encode(key) .. ":[\n" or "[\n", key and "\n]}\n" or "\n]\n"
  return open(path, { opening = opening, encode = json.encode, between = ",\n", closing = closing })
end

---@type table<string, fun(path: string, layout: train.Table): train.Results>
local BY_ENDING = {
  csv = function(path, layout) return open(path, as_csv(layout)) end,
  json = function(path) return results.list(path) end,
  jsonl = function(path) return open(path, { encode = function(record) return json.encode(record) .. "\n" end }) end,
}

---@param path string
---@return function?
local function opener(path) return BY_ENDING[path:lower():match("%.(%a+)$")] end

---A file in the format that its name ends in.
---@param path string
---@param layout train.Table
---@return train.Results
function results.open(path, layout) return assert(opener(path))(path, layout) end

---Refuses flags that would lose the results, before any work is done.
---@param flags table<string, any>
function results.check(flags)
  if flags.predict and flags.out and opener(flags.out) and not sys.isFolder(flags.out) then
    mistake.raise("--out names a folder; to write the file %s, give it to --results", flags.out)
  end
  if not flags.results then return end
  if not flags.predict then mistake.raise("--results takes the results of --predict, which is missing") end
  if not opener(flags.results) then mistake.raise("--results %s must end in .csv, .json or .jsonl", flags.results) end
end

---`stem`, or it with the first number that no file or folder has yet.
---@param stem string
---@param ... string the endings that will be added to it
---@return string
function results.freeStem(stem, ...)
  local copy = 0
  while true do
    copy = copy + 1
    local candidate, is_free = copy == 1 and stem or ("%s-%d"):format(stem, copy), true
    for _, ending in ipairs { ... } do is_free = is_free and not lfs.attributes(candidate .. ending) end
    if is_free then return candidate end
  end
end

return results
