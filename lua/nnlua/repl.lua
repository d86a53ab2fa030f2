-- The read-eval-print loop.
local core = require "nnlua.core"
local guard = require "nnlua.guard"
local reload = require "nnlua.prompt.reload" -- which notes the time, before a script runs
local scope = require "nnlua.scope"
local show = require "nnlua.show"
local sys = require "sys"
local terminal = require "sys.terminal"

local SLOW = 0.5 -- seconds

local variables = scope.variables
local paint, paint_error = terminal.painter(io.stdout), terminal.painter(io.stderr)

-- Stands in for the line editor when input is not a terminal.
local pipe = setmetatable({
  read = function() return io.stdin:read("L") end,
  remember = function() end,
}, { __close = function() end })

local function open_input()
  if not core.readsTerminal then return pipe end
  local names = table.concat(scope.names(), ", ")
  print(("nnlua %s on %s. Type ? for help; Ctrl-D leaves."):format(core.version, _VERSION))
  if names ~= "" then print(require("nnlua.prompt.text").wrap("At hand: " .. names, (terminal.size()))) end
  local home = os.getenv("HOME")
  return core.editor(home and home .. "/.nnlua_history", require "nnlua.prompt.complete")
end

-- The editor must be told which parts of a prompt take no room.
local function prompt(text) return paint("blue", text):gsub("\27%[%d+m", "\1%0\1") .. " " end

local function complain(problem)
  local message, traceback = tostring(problem):match("^(.-)\n(stack traceback:.*)$")
  io.stdout:flush()
  io.stderr:write(paint_error("red", message or tostring(problem)), "\n")
  if traceback then io.stderr:write(paint_error("faint", traceback), "\n") end
end

local function is_unfinished(problem) return problem:sub(-#"<eof>") == "<eof>" end

-- Compiles `source` as expressions, or else as statements. On failure, also tells whether more lines could mend it.
local function compile(source)
  local topic = source:match("^%s*%?(.*)")
  if topic then return function() require("nnlua.prompt.help").print(topic) end end
  local expressions, expression_problem = load("return " .. source, "=stdin", "t", variables)
  if expressions then return expressions end
  -- A constant would exist only while its line compiles.
  local statements, problem = scope.load(source:gsub("^(%s*local%s+[%w_]+%s*)<const>", "%1"), "=stdin", variables)
  if statements then return statements end
  if is_unfinished(expression_problem) and not is_unfinished(problem) then problem = expression_problem end
  return nil, problem, is_unfinished(problem)
end

-- Reads lines until they make a chunk, and returns it. Returns false if there is nothing to run, and nil
-- at the end of input.
local function read_chunk(input)
  local lines = {}
  local chunk, problem, unfinished
  repeat
    io.stdout:flush()
    local line = input:read(prompt(unfinished and ">>" or ">"))
    if not line then
      if core.readsTerminal then print() end
      if line == nil and unfinished then complain(problem) end
      return line
    end
    lines[#lines + 1] = line:gsub("\n$", "")
    if line:match("%S") then input:remember(lines[#lines]) end
    lines[1] = lines[1]:gsub("^=", "") -- Torch7's way of asking for a value
    chunk, problem, unfinished = compile(table.concat(lines, "\n"))
  until not unfinished

  if not chunk then complain(problem) end
  return chunk or false
end

local function print_results(...)
  local results = table.pack(...)
  if results.n == 0 then return end
  if results[1] ~= nil then rawset(variables, "_", results[1]) end
  for i = 1, results.n do results[i] = show(results[i], paint) end
  local text = table.concat(results, "\t")
  print(text:find("\n") and table.concat(results, "\n") or text)
end

local function evaluate(chunk)
  local start = sys.clock()
  local results = table.pack(guard.call(chunk))
  local seconds, succeeded, problem = sys.clock() - start, results[1], results[2]
  if succeeded then succeeded, problem = guard.call(print_results, table.unpack(results, 2, results.n)) end
  if not succeeded then complain(problem) end
  if core.readsTerminal and seconds >= SLOW then print(paint("faint", ("[%.2f s]"):format(seconds))) end
end

-- They give way to anything of the user's that has their name.
local function add_commands()
  local commands = { reload = reload }
  function commands.help(topic) require("nnlua.prompt.help").print(topic) end
  getmetatable(variables).__index = function(_, name)
    local global = _G[name]
    if global == nil then return commands[name] end
    return global
  end
end

---@param problem string? what ended the script before it
return function(problem)
  if problem then complain("nnlua: " .. problem) end
  add_commands()
  local input <close> = open_input()
  for chunk in read_chunk, input do
    if chunk then evaluate(chunk) end
  end
end
