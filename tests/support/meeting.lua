-- For embed_test.c: sets the globals `arch` and `weights` to a classifier whose forward waits until a second Lua state
-- is in it too.
local scratch = require "tests.support.scratch"

local folder = scratch.folder()
local arch = scratch.write(folder .. "/meeting.lua", ([[
  local lfs, nn, sys = require "lfs", require "nn", require "sys"
  local room = %q
  return function(options)
    local model = nn.Sequential():add(nn.GlobalAveragePooling()):add(nn.Linear(3, options.classes))
    function model:updateOutput(x)
      lfs.mkdir(("%%s/%%p"):format(room, _G))
      local deadline = os.time() + 120
      while #sys.list(room) < 2 do assert(os.time() < deadline, "nobody came") end
      return nn.Sequential.updateOutput(self, x)
    end
    return model
  end]]):format(scratch.mkdir(folder .. "/room")))

local about = require("train.checkpoint").describe("weights", "classify", { "a", "b" }, { input_size = 8 })
require("torch.safetensors").write(folder .. "/weights", dofile(arch) { classes = 2 }:state(), about)
rawset(_G, "arch", arch)
rawset(_G, "weights", folder .. "/weights")
