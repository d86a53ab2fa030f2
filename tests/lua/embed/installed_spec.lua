-- An installation that has been moved, as its users meet it: the program, the C examples, stock Lua and LuaRocks.
local image = require "image"
local json = require "sys.json"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local top = scratch.folder()
local prefix = top .. "/moved"
local nnlua = prefix .. "/bin/nnlua"

local function output(command)
  command.cwd = top
  local status, out, err = program.execute(command)
  assert.same({ 0, "" }, { status, err }, out)
  return out
end

local function compile(source, flags)
  local name = top .. "/" .. source:match("(%w+)%.c$")
  local script = 'PKG_CONFIG_PATH=$(dirname "$(find "$2" -name nnlua.pc)"):$PKG_CONFIG_PATH; export PKG_CONFIG_PATH; '
  output { "sh", "-c", script .. 'cc -Wall -Wextra "$0" -o "$1" ' .. flags, source, name, prefix }
  return name
end

local function example(name)
  return compile(("%s/share/doc/nnlua/examples/%s.c"):format(prefix, name), "$(pkg-config --cflags --libs nnlua)")
end

local function stock_lua(code, ...)
  local module = output { "find", prefix, "-name", "nnlua.so" }:match("(.*)/") .. "/?.so;;"
  local sanitizer = scratch.read("/proc/self/maps"):match("/%S*libasan%S*") -- which must be the first library
  local command = { ... }
  local words = { "env", "LUA_CPATH=" .. module, "LD_PRELOAD=" .. (sanitizer or ""), "lua5.4", "-e", code }
  return output(table.move(words, 1, #words, #command + 1, command))
end

setup(function()
  output { "cmake", "--install", program.path:match("(.*)/"), "--prefix", top .. "/first" }
  assert(os.rename(top .. "/first", prefix))
end)

describe("the program", function()
  it("uses nothing of the checkout", function()
    local code = [[require "sys.zip" require "models.reid" print(package.path, package.cpath)
      print(require("nnlua.script").find "reid_center", io.open "/proc/self/maps":read "a")]]
    local out = output { nnlua, "-e", code }
    assert.matches(prefix .. "/share/nnlua/recipes/reid_center.lua", out, 1, true)
    assert.not_matches(program.home .. "/", out, 1, true)
  end)

  it("has a man page with every option and variable of --help", function()
    local page, count = scratch.read(prefix .. "/share/man/man1/nnlua.1"):gsub("\\", ""), 0
    for word in output { nnlua, "--help" }:gmatch("[%w_-]+") do
      if word:find("^%-%-?%a") or word:find("^NNLUA_") then
        assert.matches(word, page, 1, true)
        count = count + 1
      end
    end
    assert.is_true(count > 8)
  end)

  it("loads rocks from the user's tree and its own prefix, which cannot hide its libraries", function()
    local source = scratch.write(top .. "/rock.c", [[
      #include <lua.h>
      #include <nnlua.h>
      static int rank(lua_State *L) { return lua_pushinteger(L, nnlua_check_tensor(L, 1, false)->rank), 1; }
      int luaopen_rock(lua_State *L) { return lua_pushcfunction(L, rank), 1; }]])
    local rock = compile(source, "-shared -fPIC $(pkg-config --cflags nnlua lua5.4)")
    assert(os.rename(rock, scratch.mkdir(top .. "/.luarocks/lib/lua/5.4") .. "/rock.so"))
    scratch.write(top .. "/.luarocks/share/lua/5.4/torch.lua", "error 'the wrong torch'")
    scratch.write(prefix .. "/share/lua/5.4/pebble.lua", "return 'pebble'")
    local code = "print(require 'rock'(torch.ones(1, 2, 3)), (require 'pebble'))"
    assert.equal("3\tpebble\n", output { nnlua, "-e", code, env = { HOME = top } })
  end)
end)

describe("the C examples", function()
  it("classify JPEG bytes from four threads as --predict does", function()
    local weights, command = top .. "/weights.safetensors", { example "predict" }
    local settings = { arch = "tiny", input_size = 32 }
    local about = require("train.checkpoint").describe("weights", "classify", { "cat", "dog", "eel" }, settings)
    local model = require("models").classifier("tiny", { classes = 3 })
    for name, tensor in pairs(model:state()) do
      if name:find("weight$") then tensor:mul(2) end -- so that the images' answers differ
    end
    require("torch.safetensors").write(weights, model:state(), about)
    command[2] = weights
    for i = 1, 12 do
      command[i + 2] = ("%s/%d.jpg"):format(scratch.mkdir(top .. "/photos"), i)
      image.save(command[i + 2], image.scale(torch.rand(3, 2, 2), 40 + i, 60 - i))
    end

    local answers, distinct = {}, {}
    for path, class, chance in output(command):gmatch("([^\t]+)\t(%a+)\t(%S+)\n") do
      answers[path], distinct[chance] = { class = class, chance = tonumber(chance) }, true
    end
    assert.equal(12, #torch.keys(distinct))
    output { nnlua, "classify", "--weights", weights, "--predict", top .. "/photos", "--results", "all.json" }
    local records = json.decode(scratch.read(top .. "/all.json"))
    assert.equal(12, #records)
    for _, record in ipairs(records) do
      assert.equal(record.top[1].class, answers[record.path].class)
      assert.near(record.top[1].probability, answers[record.path].chance, 2e-6)
    end

    local cut = scratch.write(top .. "/cut.jpg", scratch.read(command[3]):sub(1, -200))
    local status, out, err = program.execute { command[1], weights, cut }
    assert.same({ 1, "" }, { status, out })
    assert.matches("^[^\n]*cut.jpg: cannot decode image[^\n]*\n$", err) -- libjpeg itself has said nothing
  end)

  it("train a model", function()
    local out = output { example "train" }
    assert.is_true(tonumber(out:match("step 300: loss (%S+)")) < tonumber(out:match("step 1: loss (%S+)")) / 3)
    assert.is_true(tonumber(out:match("(%d+) of 64")) >= 58)
  end)

  it("build also with CMake's find_package", function()
    scratch.write(top .. "/client/CMakeLists.txt", [[
      cmake_minimum_required(VERSION 3.18)
      project(client C)
      find_package(nnlua 0.1 REQUIRED)
      add_executable(client client.c)
      target_link_libraries(client nnlua::nnlua)]])
    scratch.write(top .. "/client/client.c", [[
      #include <nnlua.h>
      int main(void) {
        nnlua_state *lua = nnlua_new(0);
        nnlua_run(lua, "print(torch.ones(4):sum())", 0);
        nnlua_close(lua);
      }]])
    output { "cmake", "-S", "client", "-B", "client/build", "-G", "Ninja", "-DCMAKE_PREFIX_PATH=" .. prefix }
    output { "cmake", "--build", "client/build" }
    assert.equal("4.0\n", output { "client/build/client" })
  end)
end)

describe("stock Lua", function()
  it("requires nnlua, and gets the libraries, loader workers and no globals", function()
    assert.equal("nil\t20.0\n", stock_lua [[
      require "nnlua"
      local torch, data, sum = require "torch", require "data", 0
      local function transform(i) return torch.ones(2):mul(i) end
      local sampler = data.SequentialSampler { batchSize = 2 }
      for x in data.Loader { samples = 4, sampler = sampler, transform = transform, workers = 2 }:batches() do
        sum = sum + x:sum()
      end
      print(nn, sum)]])
  end)

  it("starts MPI when asked, and only then", function()
    local code = [[
      local nnlua = require "nnlua".globals()
      local before = dist.world:size()
      nnlua.startMPI()
      print(before, dist.world:allreduce(1))]]
    assert.equal("1\t2\n1\t2\n", stock_lua(code, "mpiexec.mpich", "-n", 2))
  end)
end)
