-- Runs nnlua under MPICH's launcher.
local program = require "tests.support.program"

local ranks = {}

local SECONDS = 300 -- so that a job that hangs fails its own test

-- Like program.run, on `count` ranks: `ranks.run(2, {"-e", "print(1)"})` returns 0, "1\n1\n", "". The optional field
-- `launcher` is an array of further options for mpiexec, and `pidVariable` names a variable for its pid.
function ranks.run(count, arguments)
  local command = { "timeout", "--kill-after=5", SECONDS }
  local naming = arguments.pidVariable and { "sh", "-c", arguments.pidVariable .. '=$$ exec "$@"', "sh" } or {}
  local launcher = { "mpiexec.mpich", "-n", count }
  for _, words in ipairs { naming, launcher, arguments.launcher or {}, { program.path }, arguments } do
    table.move(words, 1, #words, #command + 1, command)
  end
  command.input, command.cwd, command.env = arguments.input, arguments.cwd, arguments.env
  return program.execute(command)
end

return ranks
