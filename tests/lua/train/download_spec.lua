-- --download, from a hub that is a folder.
local program = require "tests.support.program"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"

local CASES = {
  { "timm/resnet50.tv_in1k", "reid_center" },
  { "timm/resnet18.tv_in1k", "rcf_edges", "--backbone", "resnet18", "--data", "not/on/this/host" },
  { "timm/vgg19.tv_in1k", "openpose", "--pretrained" },
  { "timm/resnet34.tv_in1k", "classify", "--arch", "resnet34", "--pretrained" },
}

describe("--download", function()
  for _, case in ipairs(CASES) do
    it("fetches what " .. case[2] .. " would start from, and does nothing else", function()
      local top = scratch.folder()
      local served = scratch.mkdir(("%s/hub/%s/resolve/main"):format(top, case[1])) .. "/model.safetensors"
      torch.save(served, { weight = torch.ones(1) })
      local env = { HF_ENDPOINT = "file://" .. top .. "/hub", NNLUA_CACHE = top .. "/cache" }
      local status, out, err = program.run { cwd = top, env = env, case[2], "--download", table.unpack(case, 3) }
      local cached = ("%s/cache/hub/%s/model.safetensors"):format(top, case[1])
      assert.same({ 0, "The weights are in " .. cached .. "\n" }, { status, out }, err)
      assert.equal(scratch.read(served), scratch.read(cached))
      assert.same({ "cache", "hub" }, sys.list(top))
    end)
  end

  it("says when there is nothing to fetch, or the weights are missing", function()
    local succeed, fail = runs.of "recipes/reid_center.lua"
    assert.matches("nothing to download", succeed { "--download", "--pretrained", "none" })
    assert.matches("absent.pth do not exist", fail { "--download", "--pretrained", "absent.pth" })
  end)
end)
