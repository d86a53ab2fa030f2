-- Tests that mount file systems, where no other process sees them.
local program = require "tests.support.program"

local mounts = {}

-- Like program.execute, after the shell command `setup`.
function mounts.execute(setup, command)
  return program.execute { env = command.env, "unshare", "--map-root-user", "--mount", "sh", "-c",
    setup .. ' && exec "$@"', "sh", table.unpack(command) }
end

-- Declares a test, which is pending on a system that allows no mounts.
function mounts.it(name, test)
  local busted = require "busted"
  if mounts.execute("mount -t tmpfs none /dev/shm", { "true" }) == 0 then return busted.it(name, test) end
  busted.pending(name .. " (this system allows no mount namespace)")
end

return mounts
