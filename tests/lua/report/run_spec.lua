-- A run's report and event files, through pauses, crashes and faults.
local json = require "sys.json"
local program = require "tests.support.program"
local read_events = require "tests.support.events"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local TOY = "tests/lua/train/toy.lua"
local succeed, fail = runs.of(TOY)

local function page_in(folder) return scratch.read(folder .. "/report.html") end

local function state_in(folder) return page_in(folder):match 'class="state %a+".->(%a+)<' end

local function chart_in(folder, title) return assert(page_in(folder):match("<h3>" .. title .. "</h3>.-</figure>")) end

it("writes the bytes that TensorBoard has read", function()
  local folder, recorded = scratch.folder(), json.decode(scratch.read "tests/oracle/events.json")
  assert(loadfile "tests/oracle/events.lua")(folder)
  local written = {}
  for _, name in ipairs(sys.list(folder)) do
    written[name] = scratch.read(folder .. "/" .. name):gsub(".", function(c) return ("%02x"):format(c:byte()) end)
  end
  assert.same(recorded.files, written)
  assert.same({ { 1, 0.5 }, { 2, 0.25 }, { 3, 3 } }, recorded.read.scalars["train/loss"])
  assert.same(recorded.read, read_events(folder))
end)

describe("a run", function()
  local whole, out = scratch.folder() .. "/whole", nil
  setup(function() succeed { "--out", whole } end)
  before_each(function() out = scratch.folder() .. "/run" end)

  local function assert_like_whole(folder)
    assert.equal("Finished", state_in(folder))
    assert.equal(chart_in(whole, "Loss"), chart_in(folder, "Loss"))
    assert.equal(chart_in(whole, "score"), chart_in(folder, "score"))
    assert.same(read_events(whole).scalars["train/loss"], read_events(folder).scalars["train/loss"])
    assert.same({ { 4, 0 }, { 8, 1 }, { 12, 0 } }, read_events(folder).scalars["eval/score"])
  end

  it("shows every step of metrics.jsonl", function()
    local events, lines = read_events(whole), runs.metrics(whole, "loss")
    local readings = json.decode((chart_in(whole, "Loss"):match 'data%-readings="(.-)"':gsub("&quot;", '"')))
    assert.same({ 12, 12, 12 }, { #lines, #readings, #events.scalars["train/loss"] })
    for step, line in ipairs(lines) do
      assert.near(line.loss, events.scalars["train/loss"][step][2], 1e-6)
      assert.near(line.loss, tonumber(readings[step][3]), 1e-3)
      assert.equal("step " .. step, readings[step][2])
    end
    assert.matches("    epochs: 3\n", events.texts.settings[1][2])
    assert.not_matches("data%-written=", page_in(whole)) -- so it does not reload
  end)

  it("is shown as it goes, and shows no step twice after a crash", function()
    local clock = ("require('sys').clock = function() return require('lfs').attributes(%q, 'size') or 0 end")
      :format(out .. "/metrics.jsonl") -- so that every step takes long enough for the page to be refreshed
    assert.equal(137, (program.run { "-e", clock, TOY, "--out", out, "fail_at", 7, "fail_in", "crash" }))
    assert.matches("epoch 2 of 3, step 6 ", page_in(out))
    assert.equal("Training", state_in(out))
    assert.matches("data%-written=", page_in(out))
    assert.equal(6, #read_events(out).scalars["train/loss"])
    succeed { "--resume", out, "fail_at", 0 }
    assert_like_whole(out)
  end)

  it("takes its past to a new folder, and keeps its pictures unless they are of a later step", function()
    succeed { "--out", out, "--max-steps", 6 }
    assert.equal("Paused", state_in(out))
    succeed { "--resume", out, "--max-steps", 7 }
    assert.matches("<td>epoch 1</td>", page_in(out))
    succeed { "--resume", whole .. "/checkpoint-00000004-epoch-1.safetensors", "--out", out .. "2", "--max-steps", 4 }
    assert.not_matches("<td>epoch %d", page_in(out .. "2"))
    succeed { "--resume", out .. "2" }
    assert_like_whole(out .. "2")
  end)

  it("passes over a line whose step is damaged", function()
    succeed { "--out", out, "--max-steps", 4 }
    local metrics = out .. "/metrics.jsonl"
    scratch.write(metrics, (scratch.read(metrics):gsub('"step":2', '"step":2e99')))
    succeed { "--resume", out, "--out", out .. "2", "--max-steps", 5 }
    local steps = {}
    for i, event in ipairs(read_events(out .. "2").scalars["train/loss"]) do steps[i] = event[1] end
    assert.same({ 1, 3, 4, 5 }, steps)
  end)

  it("says why it stopped", function()
    fail { "--out", out, "fail_at", 3 }
    assert.equal("Stopped", state_in(out))
    assert.matches('class="problem">training stopped at step 3 because', page_in(out))
    assert.equal(1, (program.run { TOY, "--out", out .. "2", "fail_at", 3, "fail_in", "script" }))
    assert.matches('class="problem">[^<]*toy.lua:%d+: a &lt;planted&gt; error</p>', page_in(out .. "2"))
  end)

  it("goes on if its page cannot be written, and says so once", function()
    scratch.mkdir(out .. "/report.html")
    assert.equal(1, select(2, succeed { "--out", out }:gsub("The report is not up to date: cannot write", "")))
    assert.equal(12, #runs.metrics(out, "loss"))
  end)

  it("refuses --preview if its recipe has none", function()
    assert.matches("needs a recipe that calls run:preview", fail { "--out", out, "--preview" })
  end)
end)
