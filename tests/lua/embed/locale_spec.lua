-- However a comma-decimal locale gets into the process, a run reads and writes what it does without one.
local comma = require "tests.support.comma_locale"
local image = require "image"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local top, libraries = scratch.folder(), sys.parent(program.path) .. "/lib"
local sanitizer = scratch.read("/proc/self/maps"):match("/%S*libasan%S*") or "" -- which must be the first library

-- Trains with workers, predicts, and asks a worker for a number. Class B sorts before a only in the C locale.
local WORK = [[
  local run = require("nnlua.script").run
  run("classify", { "--config_file", "../config.yml", "--data", "../data", "--out", "run", "--ema", "0.5" })
  run("classify", { "--weights", "run", "--predict", "../data/val", "--results", "run/found.csv" })
  local data = require "data"
  local function transform() return (("%.1f"):format(0.5) == "0.5" and "B" < "a") and tonumber("0.25") or 0 end
  local sampler = data.SequentialSampler { batchSize = 1 }
  for x in data.Loader { samples = 1, sampler = sampler, transform = transform, workers = 1 }:batches() do
    assert(x[1] == 0.25)
  end]]

local HOST = [[
  #include <locale.h>
  #include <nnlua.h>
  #include <stdio.h>
  int main(int argc, char **argv) {
    nnlua_error err;
    setlocale(LC_ALL, "");
    nnlua_state *lua = nnlua_new(&err);
    if (!lua || !nnlua_run(lua, argv[argc - 1], &err)) return fputs(err.text, stderr), 1;
    nnlua_close(lua);
    printf("%.1f", 0.5);
  }]]

-- What a command prints, and the files of its run without their times.
local function outcome(name, command)
  command.cwd = scratch.mkdir(top .. "/" .. name)
  local status, out, err = program.execute(command)
  assert.same({ 0, "" }, { status, err })
  local function read(file) return scratch.read(command.cwd .. "/run/" .. file) end
  local page = read "report.html"
  return out, {
    metrics = read("metrics.jsonl"):gsub('"seconds":[%d.e-]+', ""),
    config = read "config.yml",
    csv = read "found.csv",
    weights = read "model.safetensors",
    chart = assert(page:match('<h3>Loss</h3>.-</figure>')),
    matrix = assert(page:match('<figure class="matrix">.-</figure>')),
  }
end

describe("a comma-decimal locale changes no file", function()
  local plain

  setup(function()
    for _, path in ipairs { "train/a", "train/B", "val/a", "val/B" } do
      image.save(scratch.mkdir(top .. "/data/" .. path) .. "/1.png", torch.rand(3, 16, 16))
    end
    scratch.write(top .. "/config.yml", "{arch: tiny, input_size: 16, epochs: 2, workers: 1, lr: 0.025}")
    plain = select(2, outcome("plain", { program.path, "-e", WORK, env = { LC_ALL = "C" } }))
    assert.matches('"lr":0.025,', plain.metrics, 1, true)
  end)

  it("in the program's environment, and when a script sets it", function()
    local ask = 'assert(os.setlocale("") == "de_DE" and not os.setlocale("de_DE", "numeric")) '
    assert.same(plain, (select(2, outcome("script", { program.path, "-e", ask .. WORK, env = comma }))))
  end)

  it("in a C program, which keeps it", function()
    local host = top .. "/host"
    local status, _, errors = program.execute {
      "cc", scratch.write(host .. ".c", HOST), "-o", host, "-I" .. program.home .. "/src/embed", "-L" .. libraries,
      "-Wl,-rpath," .. libraries, "-lnnlua",
    }
    assert.equal(0, status, errors)
    local out, files = outcome("in-c", { "env", "LD_PRELOAD=" .. sanitizer, host, WORK, env = comma })
    assert.same({ "0,5", plain }, { out:sub(-3), files })
  end)

  it("in stock Lua, which set it before it required nnlua", function()
    local start = 'os.setlocale "" assert(tostring(0.5) == "0,5" and "a" < "B") '
      .. ('package.loadlib(%q, "luaopen_nnlua")() '):format(libraries .. "/libnnlua.so")
    local leaks = "LSAN_OPTIONS=detect_leaks=0" -- glibc's newlocale never frees its copy of LOCPATH
    local command = { "env", "LD_PRELOAD=" .. sanitizer, leaks, "lua5.4", "-e", start .. WORK, env = comma }
    assert.same(plain, (select(2, outcome("stock", command))))
  end)
end)
