-- A module whose output is a function of its input, for tests of what happens inside `forward`.
require "nn"
local Lambda = require("torch").class("tests.Lambda", "nn.Module", {})

function Lambda:__init(fn) self.fn = fn end
function Lambda:updateOutput(input) return self.fn(input, self) end

return Lambda
