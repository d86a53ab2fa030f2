-- Runs programs as a user would.
local lfs = require "lfs"
local scratch = require "tests.support.scratch"

local program = {
  path = lfs.symlinkattributes("/proc/self/exe", "target"), -- the nnlua under test
  home = assert(package.searchpath("tests.support.program", package.path)):match("^(.*)/tests/support/"), -- its source
  isSanitized = scratch.read("/proc/self/maps"):find("lib[at]san") ~= nil, -- and so needs terabytes of addresses
}

-- One word for the shell.
function program.quote(word) return "'" .. tostring(word):gsub("'", [['\'']]) .. "'" end

-- Runs any command, given as an array of words, and returns its exit status (128 + N if signal N ended it), standard
-- output and standard error. Optional fields: `input` (standard input; empty otherwise), `cwd`, and `env` (names to
-- values).
function program.execute(command)
  local folder = scratch.folder()
  local words = { "cd", program.quote(command.cwd or "."), "&& exec env" }
  for name, value in pairs(command.env or {}) do words[#words + 1] = program.quote(name .. "=" .. value) end
  for _, word in ipairs(command) do words[#words + 1] = program.quote(word) end
  words[#words + 1] = "<" .. program.quote(scratch.write(folder .. "/in", command.input))
  words[#words + 1] = ">" .. program.quote(folder .. "/out") .. " 2>" .. program.quote(folder .. "/err")
  local _, how, code = os.execute(table.concat(words, " "))
  return how == "signal" and 128 + code or code, scratch.read(folder .. "/out"), scratch.read(folder .. "/err")
end

-- The same for nnlua: `program.run{"-e", "print(1)"}` returns 0, "1\n", "".
function program.run(arguments)
  return program.execute {
    input = arguments.input, cwd = arguments.cwd, env = arguments.env, program.path, table.unpack(arguments),
  }
end

-- Takes what those return, expects success with nothing on standard error, and gives the output.
function program.output(status, out, err)
  assert(status == 0 and err == "", ("status %d: %s"):format(status, err))
  return out
end

return program
