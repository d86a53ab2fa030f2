-- Kills a recipe with SIGKILL again and again, and resumes it each time.
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local kills = {}

local POLL_SECONDS = 0.001

local function is_alive(pid) return not scratch.read(("/proc/%s/stat"):format(pid)):find "%) Z " end

-- The weights or checkpoint that a process is in the middle of writing.
local function being_saved(out, pid)
  for _, name in ipairs(sys.isFolder(out) and sys.list(out) or {}) do
    if name:find("%.safetensors%." .. pid .. "%.partial$") then return name end
  end
end

-- Starts nnlua and kills it once `is_time(pid)`. Returns whether it was killed, and whether that was inside a save.
local function live(words, out, is_time)
  local quoted = {}
  for i, word in ipairs(words) do quoted[i] = program.quote(word) end
  local process = assert(io.popen(("echo $$; exec %s %s 2>&1 >/dev/null"):format(program.quote(program.path),
    table.concat(quoted, " "))))
  local pid = process:read "l"
  local killer = assert(io.popen("read line && kill -KILL " .. pid, "w")) -- started now, so that it strikes at once
  while is_alive(pid) and not is_time(pid) do sys.sleep(POLL_SECONDS) end
  killer:write "\n"
  killer:close()
  local errors = process:read "a"
  local _, how, code = process:close()
  assert(errors == "" and (code == 0 or how == "signal" and code == 9), ("status %d: %s"):format(code, errors))
  return code ~= 0, being_saved(out, pid) ~= nil
end

local function after(seconds)
  local due = sys.clock() + seconds
  return function() return sys.clock() >= due end
end

local function inside_save(out, number)
  local latest
  return function(pid)
    local name = being_saved(out, pid)
    number, latest = number - (name and name ~= latest and 1 or 0), name
    return number == 0
  end
end

-- Runs `command`, a recipe and its arguments, once unbroken, and then through as many runs as `count` kills take. Half
-- come at a random time, and half are aimed at a save. Each run must end as the unbroken one did.
function kills.torment(command, count, seed)
  local random, top = torch.Generator(seed), scratch.folder()
  local function uniform() return random:uniform() end
  local began = sys.clock()
  live(runs.with(command, "--out", top .. "/whole"), top .. "/whole", function() return false end)
  local span, tally = sys.clock() - began, { kills = 0, saves = 0, runs = 0 }
  while tally.kills < count do
    local out = top .. "/" .. tally.runs
    repeat
      local words = runs.with(command, "--out", out, "--resume", "auto")
      if sys.isFile(out .. "/config.yml") and uniform() < 0.5 then words = { command[1], "--resume", out } end
      local is_time = tally.kills == count and after(math.huge)
        or uniform() < 0.5 and after(uniform() * span / 2) or inside_save(out, 1 + math.floor(6 * uniform()))
      local killed, was_saving = live(words, out, is_time)
      tally.kills, tally.saves = tally.kills + (killed and 1 or 0), tally.saves + (was_saving and 1 or 0)
    until not killed
    runs.assertSame(top .. "/whole", out)
    for _, name in ipairs(sys.list(out)) do assert(not name:find(sys.UNFINISHED), name .. " was left behind") end
    scratch.remove(out)
    tally.runs = tally.runs + 1
  end
  return tally
end

return kills
