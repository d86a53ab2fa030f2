-- Clocks, files and processes: what Lua and LuaFileSystem lack. A file that cannot be used is the user's mistake.
local core = require "sys.core"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local printable = require "sys.printable"

---@class sys
local sys = { clock = core.clock, time = core.time, isatty = core.isatty, crc32 = core.crc32 }
sys.releaseMemory = core.releaseMemory

---Waits for some seconds.
---@param seconds number
function sys.sleep(seconds)
  local due = sys.clock() + seconds
  while sys.clock() < due do core.sleep(math.max(0, math.min(due - sys.clock(), 60))) end
end

---The most bytes of this process that were in memory at once.
---@return integer
function sys.peakMemory()
  -- getrusage also counts what the parent held when it started this program, so it comes second.
  local status <close> = io.open("/proc/self/status")
  local kilobytes = status and status:read("a"):match("VmHWM:%s*(%d+)")
  return kilobytes and tonumber(kilobytes, 10) * 1024 or core.maxResident()
end

---Torch7's name for `sys.parent`.
---@param path string
---@return string
function sys.dirname(path) return sys.parent(path) end

---`text` as one word of a command for any POSIX shell, without bytes that a terminal would obey.
---@param text string
---@return string
function sys.quote(text)
  if text:find("^[%w_./:@%%+,=-]+$") then return text end
  local word = "'" .. text:gsub("'", [['\'']]) .. "'"
  if printable(text) == text then return word end
  return (word:gsub("[^%g \n\t]", function(byte) return ([['"$(printf '\%03o')"']]):format(byte:byte()) end))
end

---Whether there is a regular file at the path.
---@param path string
---@return boolean
function sys.isFile(path) return lfs.attributes(path, "mode") == "file" end

---Whether there is a folder at the path.
---@param path string
---@return boolean
function sys.isFolder(path) return lfs.attributes(path, "mode") == "directory" end

---Whether two paths lead to one file.
---@param a string
---@param b string
---@return boolean
function sys.isSameFile(a, b)
  local first, second = lfs.attributes(a), lfs.attributes(b)
  return first and second and first.dev == second.dev and first.ino == second.ino or false
end

---The folder that holds `path`.
---@param path string
---@return string
function sys.parent(path) return path:match("^(.*[^/])/+[^/]+/*$") or path:match("^/") or "." end

---`path` in a form that does not depend on the working folder.
---@param path string
---@return string
function sys.absolute(path) return path:find("^/") and path or lfs.currentdir() .. "/" .. path:gsub("^%./", "") end

---The names in a folder, sorted, without hidden ones.
---@param folder string
---@return string[]
function sys.list(folder)
  local opened, next_name, listing = pcall(lfs.dir, folder)
  if not opened then mistake.raise("%s", next_name) end
  local names = {}
  for name in next_name, listing do
    if not name:find("^%.") then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

---Makes a folder and any that are missing above it.
---@param path string
function sys.makeFolder(path)
  if sys.isFolder(path) then return end
  if sys.parent(path) ~= path then sys.makeFolder(sys.parent(path)) end
  local made, reason = lfs.mkdir(path)
  if not made and not sys.isFolder(path) then mistake.raise("cannot make the folder %s: %s", path, reason) end
end

---io.open's and os.rename's messages start with a path; this is the rest.
---@param message string?
---@return string
local function reason_in(message) return (tostring(message):gsub("^.*: ", "")) end

---Like io.open, but a failure names the file and is raised.
---@param path string
---@param mode "rb"|"wb"|"ab"
---@return file*
function sys.open(path, mode)
  local verb = mode == "rb" and "read" or "write"
  if sys.isFolder(path) then mistake.raise("cannot %s %s: it is a folder", verb, path) end
  local file, message = io.open(path, mode)
  return file or mistake.raise("cannot %s %s: %s", verb, path, reason_in(message))
end

---A file's whole content.
---@param path string
---@return string
function sys.read(path)
  local file <close> = sys.open(path, "rb")
  local text, reason = file:read("a")
  return text or mistake.raise("cannot read %s: %s", path, reason)
end

---Matches the name of a file that `replace` was writing when its process died, and captures the intended name.
sys.UNFINISHED = "^(.*)%.%d+%.partial$"

---Writes a file so that, whenever the process or the machine dies, `path` is either whole or as it was.
---@param path string
---@param content string|fun(file: file*, check: (fun(result: any, reason: string?): any), partial: string)
---the text, or a function that writes it to the file `partial`. `check` passes on a true result, and raises otherwise.
function sys.replace(path, content)
  local function check(result, reason)
    return result or mistake.raise("cannot write %s: %s", path, reason_in(reason))
  end
  check(sys.isFile(path) or not lfs.attributes(path), "it is not an ordinary file")
  local partial = ("%s.%d.partial"):format(path, core.pid())
  local file <close> = check(io.open(partial, "wb"))
  local _ <close> = setmetatable({}, { __close = function() os.remove(partial) end })
  if type(content) == "string" then
    check(file:write(content))
  else
    content(file, check, partial)
  end
  check(core.sync(file))
  check(file:close())
  check(os.rename(partial, path))
  check(core.syncFolder(sys.parent(path)))
end

---Adds text to an open file, so that other processes can read it at once.
---@param file file*
---@param path string for the message
---@param text string
function sys.append(file, path, text)
  local written, reason = file:write(text)
  if written then written, reason = file:flush() end
  if not written then mistake.raise("cannot write %s: %s", path, reason) end
end

---Puts what was written to an open file on the disk.
---@param file file*
---@param path string for the message
function sys.sync(file, path)
  local synced, reason = core.sync(file)
  if not synced then mistake.raise("cannot write %s: %s", path, reason) end
end

---Puts a folder's list of names on the disk, which syncing the files in it does not.
---@param path string
function sys.syncFolder(path)
  local synced, reason = core.syncFolder(path)
  if not synced then mistake.raise("cannot write %s: %s", path, reason) end
end

---Takes a lock that lasts until the result is closed or the process ends, however it ends.
---@param path string a file, made if it is missing
---@param wait boolean? for whoever holds it to let go
---@return file*? lock nil if someone else holds it
function sys.lock(path, wait)
  local file = sys.open(path, "ab")
  if core.tryLock(file, wait) then return file end
  file:close()
end

return sys
