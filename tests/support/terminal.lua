-- Runs nnlua on a pseudo-terminal, which util-linux's `script` provides.
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local PATIENCE = 60 -- seconds

local Terminal = {}
Terminal.__index = Terminal

-- Waits until `text` shows after whatever was last waited for. `nudge` is typed each second until then.
function Terminal:await(text, nudge)
  local start = os.time()
  for tick = 1, math.huge do
    local screen = scratch.read(self.screen):gsub("\r", "")
    local _, stop = screen:find(text, self.seen + 1, true)
    if stop then
      self.seen = stop
      return self
    end
    assert(os.time() - start < PATIENCE, ("waited for %q, but saw %q"):format(text, screen:sub(self.seen + 1)))
    if nudge and tick % 100 == 0 then self:type(nudge) end
    os.execute("sleep 0.01")
  end
end

function Terminal:type(keys)
  assert(self.keyboard:write(keys):flush())
  return self
end

-- Waits for nnlua to end, and returns its status.
function Terminal:status() return (select(3, self.keyboard:close())) end

function Terminal:__close()
  if io.type(self.keyboard) == "file" then self:status() end
end

-- Starts nnlua with an array of arguments. Its home folder is the field `home`, or else a new one. It has no colour,
-- unless the field `env` sets other variables.
return function(arguments)
  local words = { "exec", program.quote(program.path) }
  for _, word in ipairs(arguments) do words[#words + 1] = program.quote(word) end
  local screen = scratch.write(scratch.folder() .. "/screen")
  local command = ("HOME=%s TERM=xterm SHELL=/bin/sh LC_ALL=C %s timeout %d script -qec %s /dev/null >%s 2>&1"):format(
    program.quote(arguments.home or scratch.folder()), arguments.env or "NO_COLOR=1", 2 * PATIENCE,
    program.quote(table.concat(words, " ")), program.quote(screen))
  return setmetatable({ keyboard = assert(io.popen(command, "w")), screen = screen, seen = 0 }, Terminal)
end
