local assert = require "luassert"
local mistake = require "nnlua.mistake"

-- Calls a function that must raise a user's mistake of one line, and returns that line.
return function(f, ...)
  local succeeded, problem = pcall(f, ...)
  assert.is_true(not succeeded and mistake.is(problem), tostring(problem))
  assert.not_matches("\n", tostring(problem))
  return tostring(problem)
end
