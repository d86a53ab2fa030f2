-- The program's own options. They end at the script's name, after which every word is the script's.
local core = require "nnlua.core"
local mistake = require "nnlua.mistake"

local options = {}

options.usage = [=[
usage: nnlua [options] [FILE [ARGS]]

Runs FILE: a Lua script, the name of a recipe, or - for standard input.
With nothing to run, starts the REPL, or runs standard input if that is not a terminal.

  -e CODE            run CODE, before FILE
  -i                 start the REPL afterwards, with FILE's variables, also after an error or Ctrl-C
  --detect-anomaly   name the op and line that first gave a NaN or infinity, and save the batch
  --threads N        compute on N threads (default: this process's share of the cores it may use)
  --doc NAME         show the help on a library, class or function, such as nn.Linear
  --reference DIR    write the API reference there, as Markdown
  --definitions DIR  write LuaCATS definitions there, for editors
  --info             show the version, kernels, threads, BLAS and MPI
  -v, --version      show the version
  -h, --help         show this
  --                 end the options

NNLUA_ISA chooses the kernels: avx512, avx2, baseline or reference.
NNLUA_CONV chooses the algorithm of convolution, wherever it applies: direct, winograd or fft.
Under mpiexec, NNLUA_TIMEOUT is how many seconds a rank waits for the others (default: 600).]=]

local switches = {
  ["-i"] = "repl", ["--info"] = "info", ["--detect-anomaly"] = "anomalies",
  ["-v"] = "version", ["--version"] = "version",
  ["-h"] = "help", ["--help"] = "help",
}

local settings = { ["--doc"] = "doc", ["--reference"] = "reference", ["--definitions"] = "definitions" }

local function thread_count(text)
  local count = text:match("^%d+$") and math.tointeger(tonumber(text))
  if not count or count < 1 or count > core.maxThreads then
    mistake.raise("--threads needs a whole number from 1 to %d, not '%s'", core.maxThreads, text)
  end
  return count
end

---@class nnlua.Options
---@field chunks string[] the code given with -e
---@field script integer? the place of FILE among the words
---@field threads integer?
---@field doc string?
---@field reference string?
---@field definitions string?
---@field wants table<"repl"|"anomalies"|"info"|"version"|"help", boolean>

---@param words string[] the command line, without the program's name
---@return nnlua.Options
function options.parse(words)
  local parsed, at = { chunks = {}, wants = {} }, 1
  local function value()
    at = at + 1
    return words[at] or mistake.raise("%s needs a value", words[at - 1])
  end

  while words[at] and words[at]:match("^%-.") do
    local word = words[at]
    if word == "--" then
      at = at + 1
      break
    elseif switches[word] then
      parsed.wants[switches[word]] = true
    elseif settings[word:match("^[^=]*")] then
      parsed[settings[word:match("^[^=]*")]] = word:match("=(.*)") or value()
    elseif word == "-e" then
      table.insert(parsed.chunks, value())
    elseif word == "--threads" or word:match("^%-%-threads=") then
      parsed.threads = thread_count(word:match("=(.*)") or value())
    else
      mistake.raise("unknown option '%s' (a script's options go after its name; see nnlua --help)", word)
    end
    at = at + 1
  end
  parsed.script = words[at] and at
  return parsed
end

return options
