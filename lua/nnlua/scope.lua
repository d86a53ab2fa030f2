-- The variables of the prompt. They are what would be locals in a script, so they hide globals and never replace them.
local scope = {}

---The environment of what is typed. A name that is not among its own is a global.
scope.variables = setmetatable({}, { __index = _G, __newindex = _G })

local KEEPER = "__keep_locals"

---@param level integer as the caller counts
local function keep_frame(level)
  for index = 1, math.huge do
    local name, value = debug.getlocal(level + 1, index)
    if not name then return end
    if name:find "^[%a_][%w_]*$" and name ~= "_" and name ~= KEEPER then rawset(scope.variables, name, value) end
  end
end

-- A chunk's locals are still on the stack while its variables are closed, unless an error has unwound it.
scope.keeper = setmetatable({}, { __close = function(_, problem) if problem == nil then keep_frame(2) end end })

---Compiles a chunk whose top-level locals become the prompt's variables when it returns.
---@param source string
---@param name string
---@param environment table
---@return function? chunk
---@return string? problem
function scope.load(source, name, environment)
  local prologue = ('local %s <close> = require("nnlua.scope").keeper; '):format(KEEPER)
  local chunk = load(prologue .. source, name, "t", environment)
  if chunk then return chunk end
  return load(source, name, "t", environment) -- it is faulty, or has as many locals as Lua allows
end

---The same for a script, which sees only the globals.
---@param path string
---@return function? chunk
---@return string? problem
function scope.loadFile(path)
  local file <close> = io.open(path, "rb")
  local source = file and file:read "a"
  if not source or source:find "^\27" then return loadfile(path) end
  return scope.load(source:gsub("^\xEF\xBB\xBF", ""):gsub("^#[^\n]*", ""), "@" .. path, _G)
end

---For a message handler: keeps the locals of each running function of one file. The outermost win a shared name.
---@param source string the file's chunk name
function scope.keepRunning(source)
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "S")
    if not frame then return end
    if frame.source == source then keep_frame(level) end
  end
end

---@return string[] # sorted
function scope.names()
  local names = {}
  for name in next, scope.variables do names[#names + 1] = name end
  table.sort(names)
  return names
end

return scope
