-- Lists the distinct convolutions in the profile of one training step, as bench_layers takes them:
--   build/bench_layers $(nnlua bench/convolutions.lua WORKLOAD [ARGUMENT...])
local core = require "nn.core"
local profiler = require "profiler"
local workload = require "bench.workload"

-- A small batch runs the same layers sooner than the workload's own.
local BATCHES = {
  classify = { own = 64, small = 2 },
  reid = { own = 64, small = 8 },
  edges = { own = 3, small = 1 },
  pose = { own = 10, small = 1 },
}
local PASSES = {
  convolution = "forward", ["convolution's data gradient"] = "data", ["convolution's weight gradient"] = "weight",
}
local STAGES = {
  normalisation = "normalize", activation = "clamp", sum = "add", moments = "moments",
  ["normalisation's gradient"] = "terms", ["activation's gradient"] = "gate",
  ["normalisation's gradient sums"] = "sums", ["convolution's weight gradient"] = "both",
}

---@param name string
---@param height integer
---@param width integer
---@param usual integer?
---@return string
local function field(name, height, width, usual)
  if height ~= width then return (",%s=%dx%d"):format(name, height, width) end
  return height == usual and "" or (",%s=%d"):format(name, height)
end

---@param m table an nn.SpatialConvolution
---@return string
local function fields_of(m)
  return (",filters=%d"):format(m.nOutputPlane) .. field("kernel", m.kH, m.kW) .. field("stride", m.dH, m.dW, 1)
    .. field("pad", m.padH, m.padW) .. field("dilation", m.dilationH, m.dilationW, 1)
    .. field("groups", m.groups, m.groups, 1)
end

---The profile has no strides or padding, so the layers are noted as they are called.
---@param step fun()
---@return profiler.Event[]
---@return table<string, table[]> # for the shapes of a forward event, the layers that have them, in order
local function profile(step)
  local conv, modules = core.conv, {}
  rawset(core, "conv", function(input, weight, bias, module)
    local output = conv(input, weight, bias, module)
    local shapes = ("%s, %s -> %s"):format(table.concat(input:size(), "x"), table.concat(weight:size(), "x"),
      table.concat(output:size(), "x"))
    modules[shapes] = modules[shapes] or {}
    table.insert(modules[shapes], module)
    return output
  end)
  return profiler.run(step).events, modules
end

---@param event profiler.Event
---@return string # those of the forward call that it belongs to
local function forward_shapes(event)
  local ORDER = { forward = "%1, %2 -> %3", data = "%3, %2 -> %1", weight = "%2, %3 -> %1" }
  return (event.shapes:gsub("^(%S+), (%S+) %-> (%S+)$", ORDER[PASSES[event.name]]))
end

---@param event profiler.Event
---@return string
local function stages_of(event)
  local stages = ""
  for name in event.fused:gmatch "[^, ][^,]*" do
    local stage = name == "activation" and stages:find "normalize$" and "activate" or STAGES[name]
    if not stage then io.stderr:write("bench_layers has no stage for the ", name, " in ", event.shapes, "\n") end
    stages = stage and stages .. "+" .. stage or stages
  end
  return stages
end

local words, batch = table.move(arg, 1, #arg, 1, {}), nil
local batches = BATCHES[workload.exists(words[1] or "") and words[1] or "classify"]
for _, word in ipairs(words) do batch = word:match "^batch=(%d+)$" or batch end
if batches and words[1] then table.insert(words, "batch=" .. batches.small) end
local events, modules = profile((workload.make(table.unpack(words))))

local layers, calls = {}, {}
for _, event in ipairs(events) do
  local pass = PASSES[event.name]
  if pass then
    local shapes = forward_shapes(event)
    local alike, earlier = modules[shapes], calls[pass .. shapes] or 0
    local module = alike[(pass == "forward" and earlier or -1 - earlier) % #alike + 1]
    calls[pass .. shapes] = earlier + 1

    local traced_batch, map = shapes:match "^(%d+)([^,]*)"
    local name = (batch or batches and batches.own or traced_batch) .. map .. fields_of(module)
    if not layers[name] then layers[#layers + 1], layers[name] = name, {} end
    local uses = layers[name]
    local use = ("%s=%%d%s%s"):format(pass, pass == "forward" and module.bias and "+bias" or "", stages_of(event))
    for _, each in ipairs { use, use:find "both$" and (use:gsub("^data", "weight")) or nil } do
      if not uses[each] then table.insert(uses, each) end
      uses[each] = (uses[each] or 0) + 1
    end
  end
end

for _, name in ipairs(layers) do
  io.write(name)
  for _, use in ipairs(layers[name]) do io.write(",", use:format(layers[name][use])) end
  io.write "\n"
end
