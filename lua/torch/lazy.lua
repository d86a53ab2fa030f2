-- Keeps the rarely used parts of a library out of its start-up.
local started = {}

---Has each file be required when one of its names is first read or set, or when `pairs` lists the library. The file
---defines those names in the library itself.
---@param library table
---@param files table<string, string> from a file's module name to its names, with spaces between them
return function(library, files)
  local file_of = {}
  for file, names in pairs(files) do
    for name in names:gmatch "%S+" do file_of[name] = file end
  end

  local function load_file(file)
    if not file or started[file] then return end
    started[file] = true
    local loaded, problem = pcall(require, file)
    started[file] = loaded -- one that ran out of memory or was interrupted is tried again
    if not loaded then error(problem, 0) end
  end

  setmetatable(library, {
    __index = function(_, name)
      load_file(file_of[name])
      return rawget(library, name)
    end,
    __newindex = function(_, name, value) -- so that the file cannot come later and replace a user's own
      load_file(file_of[name])
      rawset(library, name, value)
    end,
    __pairs = function()
      for file in pairs(files) do load_file(file) end
      return next, library
    end,
  })
end
