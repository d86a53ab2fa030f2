-- The ways to look inside a model. Each loads its own file when it is first used.
local hooks = require "nn.hooks"

---@class nn
local nn = require "nn.namespace"
---@class nn.Module
local Module = nn.Module

---Calls `fn` before each forward of this module. What it returns, if anything, replaces the input.
---@param fn fun(module: nn.Module, input: any): any
---@return nn.Hook
function Module:addInputHook(fn) return hooks.add(self, "input", fn) end

---Calls `fn` after each forward of this module. What it returns, if anything, replaces the output. It runs as part of
---`updateOutput`: its ops are recorded and derived, `item` reads a number, and `detach` takes a value to keep.
---@param fn fun(module: nn.Module, input: any, output: any): any
---@return nn.Hook
function Module:addForwardHook(fn) return hooks.add(self, "forward", fn) end

---Calls `fn` with ordinary tensors when backward has passed through this module, once for each of its forwards since
---the hook was added. What it returns, if anything, replaces the input's gradient.
---@param fn fun(module: nn.Module, gradInput: any, gradOutput: any): any
---@return nn.Hook
function Module:addBackwardHook(fn) return hooks.add(self, "backward", fn) end

---Lists each layer's output sizes, parameters and multiply-adds in evaluation mode. It leaves the model as it was.
---@param shape any the input's sizes, such as { 1, 3, 224, 224 }; one sample's; a table of several; or an input
---@param options {depth: integer?}? how many levels of children to list; all
---@return nn.Summary
function Module:summary(shape, options) return require "nn.summary"(self, shape, options) end

---@class nn.GradcheckOptions
---@field target any a criterion's
---@field step number? of the differences; 1e-6
---@field tolerance number? relative to the gradient, or to 0.01 if that is smaller; 1e-5
---@field samples number? the most elements to try in each tensor; 64

---Checks a module's or criterion's backward against finite differences in float64, for the input and each parameter.
---It works on a clone, and suits `assert`.
---@param module nn.Module
---@param input any
---@param options nn.GradcheckOptions?
---@return boolean agrees
---@return string report the worst element of each tensor that disagrees
function nn.gradcheck(module, input, options) return require "nn.gradcheck"(module, input, options) end

---@class nn.AnomalyOptions
---@field path string|false|nil|fun():string where the batch is saved; anomaly.safetensors
---@field overflow boolean? lets an infinite gradient pass, for a loss scale to deal with
---@field when (fun(): string)? words to end the error's first line with

---From now on runs unfused, and stops when a NaN or an infinity reaches an output or a gradient. The error names the
---op that first gave it, with its pass, module and line. This is what `--detect-anomaly` calls.
---@param options (nn.AnomalyOptions|boolean)? false turns it off
function nn.detectAnomaly(options) require("nn.anomaly").detect(options) end
