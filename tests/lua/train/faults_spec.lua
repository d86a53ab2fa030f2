-- Whatever ends a run, its earlier checkpoints stay whole, and it resumes to the bits of an unbroken one.
local checkpoint = require "train.checkpoint"
local kills = require "tests.support.kills"
local lfs = require "lfs"
local mounts = require "tests.support.mounts"
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local RECIPE = "tests/lua/train/stalling.lua"
local succeed, fail = runs.of(RECIPE)

-- Runs the recipe from a shell script that ends in `exec "$@"` or the like.
local function run_under(script, env, ...)
  return program.execute { env = env, "sh", "-c", script, "sh", program.path, "--threads", 1, RECIPE, ... }
end

local function checkpoints(folder)
  local contents = {}
  for _, found in ipairs(checkpoint.list(folder)) do contents[found.step] = sys.crc32(scratch.read(found.path)) end
  return contents
end

describe("a run", function()
  local whole, paused, out = scratch.folder(), scratch.folder(), nil
  setup(function()
    succeed { "--out", whole }
    succeed { "--out", paused, "--checkpoint-every", 1, "--max-steps", 4 }
  end)
  before_each(function() out = scratch.folder() .. "/run" end)

  local function copy_paused() assert.equal(0, (program.execute { "cp", "-r", paused, out })) end

  local function assert_goes_on()
    assert.same(checkpoints(paused), checkpoints(out))
    for _, name in ipairs(sys.list(out)) do assert.not_matches(sys.UNFINISHED, name) end
    succeed { "--resume", out }
    runs.assertSame(whole, out)
  end

  it("survives kills at random moments", function()
    assert.equal(8, kills.torment({ RECIPE, "--checkpoint-every", 1 }, 8, 1).kills)
  end)

  it("survives a kill before and after each rename, from its first file to its last", function()
    local kill = [[local rename, left = os.rename, %d
      local function tick() left = left - 1 if left == 0 then os.execute "kill -KILL $PPID" end end
      function os.rename(...) tick() local done, reason = rename(...) tick() return done, reason end]]
    local moment = 0
    repeat -- each life gets one moment further than the one before
      moment = moment + 1
      local command = { RECIPE, "--out", out, "--resume", "auto", "--checkpoint-every", 3 }
      local status, _, errors = program.run { "-e", kill:format(moment), table.unpack(command) }
      assert.is_true(status == 0 or status == 128 + 9, errors)
    until status == 0
    assert.is_true(moment > 12)
    runs.assertSame(whole, out)
  end)

  it("falls back past damaged checkpoints, says so, and keeps them", function()
    copy_paused()
    local found = checkpoint.list(out)
    local newest, second = scratch.read(found[1].path), scratch.read(found[2].path)
    scratch.write(found[1].path, newest:sub(1, -2) .. string.char(newest:byte(-1) ~ 1))
    scratch.write(found[2].path, second:sub(1, #second // 2))
    assert.matches("00004.safetensors: it is damaged", fail { "--resume", found[1].path })
    assert.matches("Falling back to [^\n]*00002.safetensors, past a damaged [^\n]*00004.safetensors: it is damaged",
      succeed { "--resume", out, "--max-steps", 3, cwd = sys.parent(out) })
    assert.same({ "run" }, sys.list(sys.parent(out)))
    assert.is_true(sys.isFile(found[1].path .. ".damaged-1") and sys.isFile(found[2].path .. ".damaged-1"))
    assert.not_matches("Falling back", succeed { "--resume", out })
    runs.assertSame(whole, out)
  end)

  it("does not start again over checkpoints that are all damaged", function()
    copy_paused()
    for i, found in ipairs(checkpoint.list(out)) do scratch.write(found.path, ("\0"):rep(100 * (i - 1))) end
    assert.matches("there is no whole checkpoint in", fail { "--out", out, "--resume", "auto" })
    assert.same(runs.metrics(paused), runs.metrics(out))
  end)

  it("that died before its first checkpoint starts again, and what it wrote is kept", function()
    local function die(...) assert.equal(137, (run_under('exec "$@"', { STALL = "step 4", SIGNAL = "KILL" }, ...))) end
    die("--out", out, "--seed", 2)
    local first = scratch.read(out .. "/best.safetensors")
    die("--out", out)
    assert.matches("has no checkpoint yet, so it starts again.*is now in [^\n]*unsaved%-2", succeed { "--resume", out })
    runs.assertSame(whole, out)
    assert.is_true(first == scratch.read(out .. "/unsaved-1/best.safetensors"))
    assert.equal(5, #runs.metrics(out .. "/unsaved-1"))
  end)

  it("that died on its way to a new folder starts again from the checkpoint that it was given", function()
    local env = { STALL = "step 5", SIGNAL = "KILL" }
    assert.equal(137, (run_under('exec "$@"', env, "--resume", paused, "--out", out, "--checkpoint-every", "1h")))
    assert.matches("Resuming after step 4", succeed { "--resume", out })
    assert.same(runs.metrics(whole), runs.metrics(out))
  end)

  it("does not overwrite one whose checkpoints have been removed", function()
    copy_paused()
    for _, found in ipairs(checkpoint.list(out)) do os.remove(found.path) end
    assert.matches("model.safetensors would be overwritten", fail { "--out", out, "--resume", "auto" })
  end)

  it("names the checkpoint that does not fit", function()
    copy_paused()
    local blocks = lfs.attributes(checkpoint.find(out), "size") // 512 - 1
    local env = { GCOV_PREFIX = scratch.folder(), GCOV_ERROR_FILE = "/dev/null" } -- coverage's files would not fit
    local status, _, errors = run_under(('ulimit -f %d; exec "$@" >/dev/null'):format(blocks), env, "--resume", out)
    assert.equal(1, status)
    assert.matches("^nnlua: cannot write [^\n]*checkpoint%-00000005.safetensors: File too large\n$", errors)
    assert_goes_on()
  end)

  it("says that the disk is full when it adds to a file", function()
    copy_paused()
    assert(os.remove(out .. "/log.txt") and lfs.link("/dev/full", out .. "/log.txt", true))
    assert.matches("cannot write .*log.txt: No space left on device", fail { "--resume", out })
    os.remove(out .. "/log.txt")
    assert_goes_on()
  end)

  mounts.it("says that the disk is full whichever file it was writing, and goes on when there is room", function()
    local script = [[cp -r "$FROM" "$DISK/run" && head -c $((PAGES * $(getconf PAGESIZE))) /dev/zero >"$DISK/room"
      cat /dev/zero >"$DISK/filler" 2>/dev/null; rm "$DISK/room"
      "$@" --resume "$DISK/run"; status=$?; cp -r "$DISK/run" "$OUT"; exit $status]]
    local unwritten = {}
    for pages = 0, 2 do
      out = scratch.folder() .. "/run"
      local env = { FROM = paused, DISK = scratch.folder(), PAGES = pages, OUT = out }
      local status, _, errors = mounts.execute('mount -t tmpfs -o size=4m none "$DISK"',
        { env = env, "sh", "-c", script, "sh", program.path, "--threads", 1, RECIPE })
      local name = errors:match "^nnlua: cannot write [^\n]*/run/(%a+)[^\n]*: No space left on device\n$"
      assert.is_true(name and status == 1 or status == 0, errors)
      unwritten[name or "nothing"] = true
      assert.equal(checkpoints(paused)[4], checkpoints(out)[4])
      assert.not_matches("Falling back", succeed { "--resume", out })
      runs.assertSame(whole, out)
    end
    assert.is_true(unwritten.config and unwritten.checkpoint)
  end)

  it("says that its folder is read-only", function()
    copy_paused()
    local script = 'chmod -R a-w "$OUT"; [ "$(id -u)" != 0 ] || set -- setpriv --bounding-set=-dac_override "$@"; '
      .. '"$@"; status=$?; chmod -R u+w "$OUT"; exit $status'
    for _, words in ipairs { { "--resume", out }, { "--out", out .. "/below" } } do
      local status, _, errors = run_under(script, { OUT = out }, table.unpack(words))
      assert.equal(1, status)
      assert.matches("^nnlua: cannot [^\n]*/run/[^\n]*: Permission denied\n$", errors)
    end
    assert_goes_on()
  end)

  it("is not continued by a second one while it lives", function()
    copy_paused()
    local lock = assert(sys.lock(out .. "/.lock"))
    assert.matches("another run is using the folder", fail { "--out", out, "--resume", "auto" })
    lock:close()
    assert_goes_on()
  end)

  local function assert_lacks_memory(megabytes, status, _, errors)
    assert.equal(1, status)
    assert.matches(("^nnlua: out of memory for a float tensor [^\n]* may take %d MB here[^\n]*%%-%%-batch%%-size[^\n]*"
      .. "the last good checkpoint is [^\n]*00004.safetensors\n$"):format(megabytes), errors)
    assert_goes_on()
  end

  local unless_sanitized = program.isSanitized and pending or it
  unless_sanitized("says that it has reached its limit on addresses, and what to do", function()
    copy_paused()
    assert_lacks_memory(253, run_under('ulimit -v 500000; exec "$@"', { STALL = "memory 4" }, "--resume", out))
  end)

  local has_swap = not scratch.read("/proc/meminfo"):find "SwapTotal: +0 " -- which a container may also use
  local unless_swapping = has_swap and pending or mounts.it
  unless_swapping("says so too before it reaches its container's limit", function()
    copy_paused()
    local container = "mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory && "
      .. "echo 200000000 | tee /sys/fs/cgroup/memory.max >/sys/fs/cgroup/memory/memory.limit_in_bytes"
    local command = { env = { STALL = "memory 4" }, program.path, "--threads", 1, RECIPE, "--resume", out }
    assert_lacks_memory(130, mounts.execute(container, command))
  end)
end)
