-- How forward and backward run. The outermost forward records; a child's forward only adds to that record.
local autocast = require "nn.autocast"
local core = require "nn.core"
local handwritten = require "nn.handwritten"
local hooks = require "nn.hooks"
local members = require "nn.members"
local nested = require "nn.nested"
local nn = require "nn.namespace"
local profiler = require "profiler"
local torch = require "torch"

---@class nn.Watcher of each outermost forward and backward
---@field begin fun(): any gives what to close when it ends
---@field check fun(pass: {module: nn.Module, input: any, target: any, gradient: any}) once it has run

---@class nn.execute
---@field watcher nn.Watcher? for nn.anomaly to set
local execute = {}

local running, renew_output, set_output = members.running, members.renewOutput, members.setOutput
local checked_output = members.checkedOutput
local HOOKS = hooks.KEY
local RECOMPUTES = {} -- the key, among a module's fields, of what Module:recompute sets
local AUTOCAST = autocast.KEY
local LATEST = {} -- the key, among a module's fields, of the arguments and result of its latest outermost forward

---@param depth integer
local function unwind_to(depth)
  for i = #running, depth + 1, -1 do
    running[i] = nil
  end
end

---Drops what an interrupted pass has left behind.
---@return integer depth of the modules that are running
local function begin_pass()
  if core.isIdle() then
    unwind_to(0)
    handwritten.calls = {}
  end
  return #running
end

---This runs for every module of every forward, so its usual path makes few calls.
---@param module nn.Module
---@param input any
---@param target any
---@param is_child boolean
local function record(module, input, target, is_child)
  local fields, class, depth = core.fields(module), getmetatable(module), #running
  local is_plain = class.updateGradInput == nn.Module.updateGradInput and class.backward == nn.Module.backward
    and not (fields.updateGradInput or fields.backward)
  local hand_written = not is_plain and handwritten.is(module)
  if is_child and not is_plain and not hand_written and handwritten.overrides(module, "backward") then
    torch.fail("%s's own backward would never be called on a child; define updateGradInput", torch.type(module))
  end
  local first_node = fields[RECOMPUTES] and core.nodeCount()
  local output, finish_hooks
  running[depth + 1] = module
  if fields[HOOKS] then input, finish_hooks = hooks.enter(module, input) end
  if hand_written then
    output = handwritten.record(module, autocast.forHandWritten(input), target)
  else
    renew_output(fields)
    if fields[AUTOCAST] then
      output = autocast.record(fields[AUTOCAST], module, input, target)
    else
      output = module:updateOutput(input, target)
    end
    checked_output(module, output)
  end
  if finish_hooks then output = finish_hooks(output) end
  if not hand_written then set_output(fields, output) end
  if first_node then core.recompute(first_node) end
  -- An error leaves the stack standing, to say where it was. One that has been caught has left more above.
  if running[depth + 2] then unwind_to(depth) end
  running[depth + 1] = nil
  return output
end

---@param module nn.Module
---@param on boolean
function execute.setRecomputing(module, on) core.fields(module)[RECOMPUTES] = on end

---@param outermost nn.Module
---@param failed nn.Module
---@return string
local function describe_place(outermost, failed)
  for _, member in ipairs(members.all(outermost)) do
    if member.value == failed then return (" (in %s, an %s)"):format(member.name, torch.type(failed)) end
  end
  return (" (in %s)"):format(torch.type(failed))
end

---@param module nn.Module
---@param input any
---@param target any a criterion's
---@return any
function execute.forward(module, input, target)
  if core.isRecording() then return record(module, input, target, true) end
  local _ <close> = profiler.span "forward"
  local fields, depth, result = core.fields(module), begin_pass(), nil
  local watcher = depth == 0 and execute.watcher
  local _ <close> = watcher and watcher.begin()
  fields[LATEST] = nil
  if module.parallel then module.parallel:noteInput(module, input) end
  local calls, outer_calls = {}, handwritten.calls
  local outputs, problem = core.forward(module, nested.flatten(input), function(handles)
    handwritten.calls = calls
    result = record(module, nested.refill(input, handles), target, false)
    handwritten.calls = outer_calls
    return nested.flatten(result)
  end, module.gradInput ~= nil, module.train)
  if not outputs then
    local failed = running[#running] or module
    unwind_to(depth)
    handwritten.calls = outer_calls
    error(type(problem) == "string" and depth == 0 and problem .. describe_place(module, failed) or problem, 0)
  end

  if watcher then watcher.check { module = module, input = input, target = target } end
  local output = nested.refill(result, outputs)
  fields[LATEST] = {
    input = nested.copy(input), target = nested.copy(target), output = nested.copy(output),
    dependencies = handwritten.dependencies(calls),
  }
  if not handwritten.is(module) then module.output = output end
  return output
end

---Whether these are the arguments of the module's latest outermost forward.
---@param module nn.Module
---@param input any
---@param target any
---@return boolean
function execute.isLatest(module, input, target)
  local latest = core.fields(module)[LATEST]
  return latest ~= nil and nested.equal(latest.input, input) and nested.equal(latest.target, target)
end

---The same, and nothing that it read has been written since.
---@param module nn.Module
---@param input any
---@param target any
---@return boolean
function execute.isCurrent(module, input, target)
  return core.isCurrent(module) and execute.isLatest(module, input, target)
    and not handwritten.outdated(core.fields(module)[LATEST].dependencies)
end

---@param module nn.Module
---@return any
function execute.latestOutput(module) return core.fields(module)[LATEST].output end

---@param module nn.Module
---@param output_gradient any
---@param wants_input_gradient boolean
---@param scale number? of the parameters' gradients; nil leaves them alone
---@return any
function execute.backward(module, output_gradient, wants_input_gradient, scale)
  local _ <close> = profiler.span "backward"
  local latest = core.fields(module)[LATEST]
  local outdated = handwritten.outdated(latest.dependencies)
  if outdated then torch.fail("a parameter or target of %s has been changed since forward", torch.type(outdated)) end
  local gradients = nested.counterparts(latest.output, output_gradient)
  local parallel, when_ready = scale and module.parallel, nil
  if parallel then scale, when_ready = parallel:beginBackward(module, scale) end
  local outer_scale, depth = handwritten.scale, begin_pass()
  local watcher = core.isIdle() and execute.watcher
  local _ <close> = watcher and watcher.begin()
  handwritten.scale = scale
  local ok, result = pcall(core.backward, module, gradients, wants_input_gradient, scale, when_ready)
  handwritten.scale = outer_scale
  unwind_to(depth)
  if not ok then error(result, 0) end
  if watcher then
    watcher.check { module = module, input = latest.input, target = latest.target, gradient = output_gradient }
  end
  if parallel then parallel:endBackward(module) end
  if not wants_input_gradient then return nil end

  local input_gradient = nested.refill(latest.input, nested.map(result, function(g) return g:contiguous() end))
  if not handwritten.is(module) then module.gradInput = input_gradient end
  return input_gradient
end

return execute
