-- A run that is told to stop saves where it could last be resumed from. The recipe stays for ever where the signal
-- finds it, so these tests end only if that work is abandoned.
local checkpoint = require "train.checkpoint"
local json = require "sys.json"
local lfs = require "lfs"
local presets = require "tests.support.presets"
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local RECIPE, PAUSED = "tests/lua/train/stalling.lua", 75
local succeed, fail = runs.of(RECIPE)

local function run(env, ...)
  return program.execute { env = env, "timeout", "--signal=KILL", 120, program.path, RECIPE, ... }
end

local function saved_step(folder) return checkpoint.list(folder)[1].step end

describe("a run that is told to stop", function()
  local whole, out = scratch.folder(), nil
  setup(function() succeed { "--out", whole } end)
  before_each(function() out = scratch.folder() .. "/run" end)

  for _, case in ipairs {
    { "in its first step", "TERM", "step 0", 0 },
    { "in a step", "INT", "step 4", 4 },
    { "in an update, which it completes", "USR1", "update 1", 2 },
    { "in an evaluation, which it does again once", "TERM", "evaluation 3", 3 },
    { "just after an evaluation's line", "USR1", "scored 6", 6 },
    { "in code that catches the error", "TERM", "pcall 2", 2 },
  } do
    local where, signal, place, step = table.unpack(case)
    it(("by SIG%s %s resumes to the same bits"):format(signal, where), function()
      local status, log, errors = run({ STALL = place, SIGNAL = signal }, "--out", out)
      assert.same({ PAUSED, "", step }, { status, errors, saved_step(out) })
      assert.matches(("Paused by SIG%s after step %d,.*To resume"):format(signal, step), log)
      assert.matches('class="state Paused"', scratch.read(out .. "/report.html"))
      succeed { "--resume", out, "--workers", 0 }
      runs.assertSame(whole, out)
    end)
  end

  it("by --time-limit does so too, until --resume auto finds it finished", function()
    local command = { "--out", out, "--resume", "auto", "--time-limit" }
    local status, log = run({ STALL = "step 0" }, table.unpack(runs.with(command, "0.5s")))
    assert.same({ PAUSED, 0 }, { status, saved_step(out) })
    assert.matches("Paused by the time limit after step 0", log)
    assert.matches("Resuming after step 0", succeed(runs.with(command, "1h")))
    assert.matches("All 2 epochs are done", succeed(runs.with(command, "1.5d")))
    runs.assertSame(whole, out)
    assert.matches('%-%-time%-limit must be a time .* not "soon"', fail(runs.with(command, "soon")))
    assert.matches("%-%-resume auto needs %-%-out", fail { "--resume", "auto" })
  end)

  it("saves though the same signal has ended the reader of its output", function()
    local pipeline = 'mkfifo "$1.pipe"; cat "$1.pipe" >/dev/null & TARGET="$! $$" exec "$0" "$2" --out "$1" >"$1.pipe"'
    local env = { STALL = "step 2", SIGNAL = "TERM" }
    assert.equal(PAUSED, (program.execute { env = env, "sh", "-c", pipeline, program.path, out, RECIPE }))
    assert.equal(2, saved_step(out))
  end)

  it("by a hang-up saves, unless it is under nohup", function()
    local function hang_up(handling)
      return (program.execute { env = { STALL = "update 1", SIGNAL = "HUP" }, "env", handling .. "=HUP", program.path,
        RECIPE, "--out", out, "--resume", "auto" })
    end
    assert.same({ PAUSED, 2 }, { hang_up "--default-signal", saved_step(out) })
    out = out .. "2"
    assert.equal(0, hang_up "--ignore-signal")
    runs.assertSame(whole, out)
  end)

  it("by Ctrl-C under -i saves, and then gives the prompt", function()
    local status, log = program.run { "-i", RECIPE, "--out", out, env = { STALL = "step 4", SIGNAL = "INT" },
      input = "print('at step', run.step)\n" }
    assert.same({ 1, 4 }, { status, saved_step(out) })
    assert.matches("Paused by SIGINT.*at step\t4", log)
  end)

  it("before training has begun says so in one line, and leaves nothing", function()
    for signal, number in pairs { INT = 2, TERM = 15 } do
      local status, _, errors = run({ STALL = "start 0", SIGNAL = signal }, "--out", out)
      assert.same({ 128 + number, "nnlua: stopped by SIG" .. signal .. "\n" }, { status, errors })
    end
    assert.is_nil((lfs.attributes(out)))
  end)

  it("saves nothing if the recipe has changed its weights outside an update", function()
    local status, _, errors = run({ STALL = "cheat 4", SIGNAL = "TERM" }, "--out", out, "--checkpoint-every", 3)
    assert.same({ 1, 3 }, { status, saved_step(out) })
    assert.matches("cannot save: the recipe changed the part 'model' outside an update; the last good", errors)
  end)
end)

describe("a recipe that is told to stop", function()
  -- Runs before the recipe, which then stays for ever in a method of its run, from the second epoch on.
  local STALL = [[require "train.run"
    local Run, name = require "train.loop", %q
    local method = Run[name]
    Run[name] = function(run, ...)
      if run.epoch > 1 then io.popen("kill -TERM $PPID"):close() repeat until false end
      return method(run, ...)
    end]]

  for _, name in ipairs(presets.NAMES) do
    it(("in a step and in an evaluation resumes to the same bits: %s"):format(name), function()
      local top = scratch.folder()
      local function train(stall, folder)
        local words = runs.with(presets.command(name, 2, 1), "--out", top .. folder, "--resume", "auto")
        local status, _, errors = program.execute { "timeout", "--signal=KILL", 120, program.path, "--threads", 1,
          "-e", stall and STALL:format(stall) or "", table.unpack(words) }
        assert.same({ stall and PAUSED or 0, "" }, { status, errors })
      end
      train(nil, "/whole")
      local last = saved_step(top .. "/whole")
      for _, stop in ipairs { { "measure", last // 2 }, { "recordScores", last } } do
        train(stop[1], "/run")
        assert.equal(stop[2], saved_step(top .. "/run"))
      end
      train(nil, "/run")
      runs.assertSame(top .. "/whole", top .. "/run")
    end)
  end
end)

describe("a prediction that is told to stop", function()
  it("says so in one line, and leaves whole results", function()
    local top = scratch.folder()
    local script = scratch.write(top .. "/predict.lua", [[
      local keys = { { "weights", "" } }
      local run <close> = train.Run(train.options({ name = "p", summary = "", keys = keys, aliases = {} }, arg))
      local function infer(_, paths)
        if paths[1]:find "3.png" then io.popen("kill -INT $PPID"):close() repeat until false end
        return { { seen = true } }
      end
      train.bulk.predict(run, train.bulk.inputs(run), { load = function() return torch.ones(1) end, infer = infer })]])
    for number = 1, 4 do scratch.write(("%s/photos/%d.png"):format(top, number), "any") end
    torch.save(top .. "/weights", { bias = torch.ones(1) })
    local status, _, errors = program.run {
      script, "--weights", top .. "/weights", "--predict", top .. "/photos", "--results", top .. "/found.json",
    }
    assert.same({ 130, "nnlua: stopped by SIGINT\n" }, { status, errors })
    assert.equal(2, #json.decode(scratch.read(top .. "/found.json")))
  end)
end)

describe("a job of two ranks that is told to stop", function()
  local whole, out = scratch.folder(), nil
  setup(function() assert.equal(0, (ranks.run(2, { RECIPE, "--out", whole }))) end)
  before_each(function() out = scratch.folder() .. "/run" end)

  -- One run is stopped again and again. Through the launcher, a signal goes to all ranks.
  it("saves wherever its ranks are, and resumes to the same bits", function()
    for _, case in ipairs {
      { 1, { STALL = "collective 1", SIGNAL = "TERM" }, launcher = true },
      { 2, { STALL = "step 2", SIGNAL = "INT" }, launcher = true },
      { 3, { STALL = "scoring 3", SIGNAL = "USR1" }, launcher = true },
      { 4, { STALL = "step 4", SIGNAL = "TERM", SENDER = 1 } },
      { 4, { STALL = "step 4" }, "--time-limit", "0.1s" },
    } do
      local words = { RECIPE, "--out", out, "--resume", "auto", table.unpack(case, 3) }
      words.env, words.pidVariable = case[2], case.launcher and "TARGET"
      local status, log, errors = ranks.run(2, words)
      assert.same({ PAUSED, "", case[1] }, { status, errors, saved_step(out) })
      assert.matches("Paused by .* after step " .. case[1], log)
      assert.not_matches("BAD TERMINATION", log)
    end
    assert.equal(0, (ranks.run(2, { RECIPE, "--resume", out })))
    runs.assertSame(whole, out)
  end)
end)
