local checkpoint = require "train.checkpoint"
local ranks = require "tests.support.ranks"
local runs = require "tests.support.runs"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"

local FRAGILE = "tests/lua/train/fragile.lua"
local succeed, fail = runs.of(FRAGILE)

local function weights(folder) return scratch.read(folder .. "/model.safetensors") end

local function column(folder, field)
  local list = {}
  for i, line in ipairs(runs.metrics(folder)) do list[i] = line[field] or false end
  return list
end

describe("an overflow", function()
  local out
  before_each(function() out = scratch.folder() .. "/run" end)

  it("on one of two ranks skips the step on both, halves the scale and changes nothing", function()
    for _, what in ipairs { "input", "centers" } do
      local status, log, errors = ranks.run(2,
        { FRAGILE, "--out", out .. what, "--loss-scale", "dynamic", "fail_from", 1, "fail_in", what })
      assert.equal(0, status, errors)
      for rank = 0, 1 do assert.matches("rank " .. rank .. ": updated false, changed false, scale 32768", log) end
      assert.matches("Step 1 overflowed and is skipped; the loss scale falls to 32768", log)
      assert.same({ true, false }, column(out .. what, "skipped"))
    end
  end)

  it("of half on one of two ranks skips the step on both, and leaves the running statistics", function()
    local status, log, errors = ranks.run(2,
      { FRAGILE, "--out", out, "--amp", "fp16", "--loss-scale", 8, "fail_from", 1, "fail_in", "half" })
    assert.equal(0, status, errors)
    for rank = 0, 1 do assert.matches("rank " .. rank .. ": updated false, changed false", log) end
    assert.same({ true, false }, column(out, "skipped"))
  end)

  it("on one of two ranks stops both when there is no scale, and keeps the last good checkpoint", function()
    local status, _, errors = ranks.run(2,
      { FRAGILE, "--out", out, "--checkpoint-every", 1, "fail_from", 2, "fail_in", "centers" })
    assert.not_equal(0, status)
    assert.matches("step 2 because the gradient of criterion.centers is not finite.*checkpoint%-00000001", errors)
    assert.equal(1, checkpoint.load(checkpoint.find(out), "fragile").state.run.step)
  end)

  it("is remembered by a checkpoint, from which the run ends with the same bits", function()
    local whole = out .. "whole"
    succeed { "--out", whole, "--loss-scale", "dynamic", "fail_from", 2 }
    assert.same({ 65536, 65536, 32768, 32768 }, column(whole, "loss_scale"))
    assert.equal(runs.metrics(whole)[1].loss, runs.metrics(whole)[2].mean_loss)
    succeed { "--out", out, "--loss-scale", "dynamic", "fail_from", 2, "--max-steps", 2 }
    succeed { "--resume", out }
    assert.same(runs.metrics(whole), runs.metrics(out))
    assert.is_true(weights(whole) == weights(out))
  end)

  it("leaves a fixed scale as it is, and stops the run if it never ends", function()
    local message = fail { "--out", out, "--loss-scale", 128, "--epochs", 9, "fail_from", 2, "fail_for", 99,
      "fail_in", "loss" }
    assert.matches("step 33 because 32 steps in a row overflowed, the last at a loss scale of 128", message)
  end)
end)

describe("--amp fp16", function()
  it("brings a dynamic scale, and resumes bit for bit", function()
    local whole, out = scratch.folder(), scratch.folder()
    succeed { "--out", whole, "--amp", "fp16", "fail_from", 2, "fail_in", "half" }
    assert.same({ 65536, 65536, 32768, 32768 }, column(whole, "loss_scale"))
    succeed { "--out", out, "--amp", "fp16", "fail_from", 2, "fail_in", "half", "--max-steps", 3 }
    succeed { "--resume", out }
    assert.same(runs.metrics(whole), runs.metrics(out))
    assert.is_true(weights(whole) == weights(out))
  end)

  it("can go without a scale, and other types are refused", function()
    local out = scratch.folder()
    succeed { "--out", out, "--amp", "fp16", "--loss-scale", "off", "--max-steps", 1 }
    assert.same({ false }, column(out, "loss_scale"))
    assert.matches("%-%-amp.* must be one of off, bf16, fp16", fail { "--amp", "O2" })
  end)
end)

describe("--loss-scale", function()
  it("changes no bit without an overflow, and can join a checkpoint that knows nothing of it", function()
    local plain, out = scratch.folder(), scratch.folder()
    succeed { "--out", plain }
    succeed { "--out", out, "--max-steps", 1 }
    local state, about = safetensors.read(checkpoint.find(out))
    about.settings.loss_scaling, about.settings.recompute = nil, nil
    safetensors.write(checkpoint.find(out), state, about)
    succeed { "--resume", out, "--loss-scale", "dynamic" }
    assert.same({ false, 65536, 65536, 65536 }, column(out, "loss_scale"))
    assert.is_true(weights(plain) == weights(out))
  end)

  it("refuses what is no scale, and a recipe that would not divide it out", function()
    assert.matches("%-%-loss%-scale.* must be off, dynamic or a number", fail { "--loss-scale", 0 })
    local _, toy_fails = runs.of "tests/lua/train/toy.lua"
    assert.matches("needs a recipe that .* run:update", toy_fails { "--out", scratch.folder(), "--loss-scale", 8 })
  end)
end)
