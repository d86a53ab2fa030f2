-- Lines for standard output and log.txt, and one line of status on a terminal.
local printable = require "sys.printable"
local sys = require "sys"

---@class train.Log
---@field terminal boolean whether a status line can be shown
---@field private name string?
---@field private silent boolean?
---@field private early string[] lines from before there was a file
---@field private file file*?
---@field private path string?
---@field private showing boolean?
local Log = {}
Log.__index = Log

---Shows a line that the next one replaces.
---@param text string? nil to clear it
function Log:status(text)
  if text or self.showing then io.stderr:write("\r\27[K", printable(text or "")) end
  self.showing = text ~= nil
end

---Writes text with no prefix.
---@param text string
function Log:print(text)
  if self.silent then return end
  text = printable(text)
  self:status(nil)
  io.stdout:write(text, "\n")
  io.stdout:flush()
  if self.file then return sys.append(self.file, self.path, text .. "\n") end
  self.early[#self.early + 1] = text .. "\n"
end

---@private
---@param level string
---@return string
function Log:prefix(level)
  if not self.name then return level == "INFO" and "" or "Notice: " end
  local now = math.floor(sys.time() * 1000)
  return ("%s,%03d %s %s: "):format(os.date("%Y-%m-%d %H:%M:%S", now // 1000), now % 1000, self.name, level)
end

---Writes a formatted line.
---@param format string
---@param ... any
function Log:info(format, ...) self:print(self:prefix("INFO") .. format:format(...)) end

---Says that something is not as the user may expect.
---@param format string
---@param ... any
function Log:notice(format, ...) self:print(self:prefix("WARNING") .. format:format(...)) end

---Says on standard error that something has failed, though the run goes on.
---@param text string
function Log:problem(text)
  if self.silent then return end
  text = printable(text)
  self:status(nil)
  io.stderr:write("nnlua: ", text, "\n")
  if self.file then sys.append(self.file, self.path, text .. "\n") end
end

---Adds everything logged, so far and from now on, to a file.
---@param path string
function Log:attach(path)
  self.file, self.path = sys.open(path, "ab"), path
  sys.append(self.file, self.path, table.concat(self.early))
end

---Clears the status line and closes the file.
function Log:close()
  self:status(nil)
  if self.file then self.file:close() end
  self.file, self.early = nil, {}
end

---@param name string? for a prefix like that of Python's logging
---@param silent boolean? on every rank but the first
---@return train.Log
return function(name, silent)
  local terminal = not silent and sys.isatty(io.stderr) and os.getenv("TERM") ~= "dumb"
  return setmetatable({ name = name, silent = silent, early = {}, terminal = terminal }, Log)
end
