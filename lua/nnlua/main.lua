-- The nnlua program.
local core = require "nnlua.core"
local guard = require "nnlua.guard"
local mistake = require "nnlua.mistake"
local options = require "nnlua.options"

local function print_help()
  print(options.usage)
  local recipes = require("nnlua.script").recipes()
  if #recipes > 0 then print(("Recipes, each with its own --help: %s."):format(table.concat(recipes, ", "))) end
end

local function print_info()
  local info = require("torch").info()
  for _, name in ipairs { "version", "kernels", "threads", "blas" } do print(("%-8s %s"):format(name, info[name])) end
  print(("%-8s %s"):format("mpi", core.mpi))
end

local function compiled(chunk, problem) return chunk or mistake.raise("%s", problem) end

local function load_script(name)
  if name == "-" then return compiled(loadfile()) end
  local script = require "nnlua.script"
  local path = script.find(name)
  script.searchBeside(path)
  return compiled(loadfile(path))
end

-- The calls that the command line asks for, each a function and its arguments. Nothing runs until all has compiled.
local function plan(words)
  local chosen = options.parse(words)
  if chosen.wants.help then return { { print_help } } end
  local problem = core.setThreads(chosen.threads)
  if problem then mistake.raise("%s", problem) end
  problem = core.chooseKernels(os.getenv("NNLUA_ISA"))
  if problem then mistake.raise("NNLUA_ISA: %s", problem) end
  problem = core.chooseConvolution(os.getenv("NNLUA_CONV"))
  if problem then mistake.raise("NNLUA_CONV: %s", problem) end

  -- As in stock Lua, the script's name is arg[0], or the program's if there is no script.
  _G.arg = table.move(words, 0, #words, -(chosen.script or 0), {})

  local steps = {}
  if chosen.wants.version then steps[#steps + 1] = { print, "nnlua " .. core.version } end
  if chosen.wants.info then steps[#steps + 1] = { print_info } end
  for _, code in ipairs(chosen.chunks) do steps[#steps + 1] = { compiled(load(code, "=(command line)")) } end
  if chosen.script then steps[#steps + 1] = { load_script(arg[0]), table.unpack(arg) } end
  if chosen.wants.repl or #steps == 0 and core.readsTerminal then
    steps[#steps + 1] = { require "nnlua.repl" }
  elseif #steps == 0 then
    steps[1] = { load_script("-") }
  end
  return steps
end

---@param words string[] the command line, with the program's name at 0
---@return string? problem
return function(words)
  local planned, steps = guard(plan, words)
  if not planned then return tostring(steps) end
  for _, step in ipairs(steps) do
    local succeeded, problem = guard(table.unpack(step))
    if not succeeded then return tostring(problem) end
  end
  return nil
end
