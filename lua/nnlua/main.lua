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

local function load_script(name, keeps_locals)
  if name == "-" then return compiled(loadfile()) end
  local script = require "nnlua.script"
  local path = script.find(name)
  script.searchBeside(path)
  return compiled((keeps_locals and require("nnlua.scope").loadFile or loadfile)(path))
end

local function load_chunk(code, keeps_locals)
  if keeps_locals then return compiled(require("nnlua.scope").load(code, "=(command line)", _G)) end
  return compiled(load(code, "=(command line)"))
end

-- The calls that the command line asks for, each a function and its arguments, and whether the REPL follows them.
-- Nothing runs until all has compiled.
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
  if chosen.doc then steps[#steps + 1] = { require("nnlua.prompt.help").print, chosen.doc } end
  if chosen.reference then steps[#steps + 1] = { require "nnlua.reference.pages", chosen.reference } end
  if chosen.definitions then steps[#steps + 1] = { require "nnlua.reference.definitions", chosen.definitions } end
  local repl = chosen.wants.repl
  for _, code in ipairs(chosen.chunks) do steps[#steps + 1] = { load_chunk(code, repl) } end
  if chosen.script then steps[#steps + 1] = { load_script(arg[0], repl), table.unpack(arg) } end
  repl = repl or #steps == 0 and core.readsTerminal
  if #steps == 0 and not repl then steps[1] = { load_script("-") } end
  if chosen.wants.anomalies then require("nn").detectAnomaly() end
  return steps, repl
end

local function run(steps, call)
  for _, step in ipairs(steps) do
    local succeeded, problem = call(table.unpack(step))
    if not succeeded then return tostring(problem) end
  end
  return nil
end

---@param words string[] the command line, with the program's name at 0
---@return string? problem
return function(words)
  local planned, steps, wants_repl = guard.call(plan, words)
  if not planned then return tostring(steps) end
  if not wants_repl then return run(steps, guard.call) end

  local repl = require "nnlua.repl"
  guard.expectPrompt()
  local problem = run(steps, guard.callKeepingLocals)
  if problem and require("dist").world:size() > 1 then return problem end -- the other ranks would wait for this one
  repl(problem)
  return problem and "the script before the REPL failed"
end
