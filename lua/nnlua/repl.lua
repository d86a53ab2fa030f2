-- The read-eval-print loop.
local core = require "nnlua.core"
local guard = require "nnlua.guard"
local show = require "nnlua.show"

-- Stands in for the line editor when input is not a terminal.
local pipe = setmetatable({
  read = function() return io.stdin:read("L") end,
  remember = function() end,
}, { __close = function() end })

local function open_input()
  if not core.readsTerminal then return pipe end
  print(("nnlua %s on %s. Ctrl-D leaves."):format(core.version, _VERSION))
  local home = os.getenv("HOME")
  return core.editor(home and home .. "/.nnlua_history")
end

local function complain(message)
  io.stdout:flush()
  io.stderr:write(tostring(message), "\n")
end

local function is_unfinished(problem) return problem:sub(-#"<eof>") == "<eof>" end

-- Compiles `source` as expressions, or else as statements. On failure, also tells whether more lines could mend it.
local function compile(source)
  local expressions, expression_problem = load("return " .. source, "=stdin", "t")
  if expressions then return expressions end
  local statements, problem = load(source, "=stdin", "t")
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
    local line = input:read(unfinished and ">> " or "> ")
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

  if not chunk then
    complain(problem)
  elseif #lines == 1 and lines[1]:match("^%s*local%s") then
    complain("note: a local lasts only for its line; leave out 'local' to keep it")
  end
  return chunk or false
end

local function print_results(...)
  local results = table.pack(...)
  if results.n == 0 then return end
  for i = 1, results.n do results[i] = show(results[i]) end
  local text = table.concat(results, "\t")
  print(text:find("\n") and table.concat(results, "\n") or text)
end

return function()
  local input <close> = open_input()
  for chunk in read_chunk, input do
    if chunk then
      local results = table.pack(guard(chunk))
      local succeeded, problem = results[1], results[2]
      if succeeded then succeeded, problem = guard(print_results, table.unpack(results, 2, results.n)) end
      if not succeeded then complain(problem) end
    end
  end
end
