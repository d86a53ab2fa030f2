-- Runs a session in a process and a folder of its own, with little memory, so that large requests fail and fail fast.
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local SECONDS = 300
local is_sanitized = scratch.read "/proc/self/maps":find "libasan" ~= nil

-- Returns the session's tally; or nil, and its status with the end of what it said.
return function(first, last, trace)
  local folder = scratch.folder()
  local status, _, said = program.execute {
    "sh", "-c", (is_sanitized and "" or "ulimit -v 1000000; ") .. 'ulimit -f 40000; exec "$@" >/dev/null', "sh",
    "timeout", "-s", "KILL", SECONDS, program.path, program.home .. "/tests/fuzz/api/session.lua", first, last, trace,
    cwd = folder,
    env = {
      NNLUA_MEMORY_MB = 16, HOME = folder, TMPDIR = folder,
      ASAN_OPTIONS = "exitcode=99:allocator_may_return_null=1:max_allocation_size_mb=64",
      UBSAN_OPTIONS = "exitcode=99:print_stacktrace=1",
    },
  }
  local tally = status == 0 and torch.load(folder .. "/tally.safetensors") or nil
  scratch.remove(folder)
  return tally, ("status %d in %s"):format(status, said:match ".*(round %d+\n.*)" or said)
end
