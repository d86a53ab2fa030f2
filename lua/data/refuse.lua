local mistake = require "nnlua.mistake"

---Is told what is wrong with one entry of a dataset, and which image that costs, if it is only one. Whoever lists a
---dataset goes on if it returns.
---@alias data.Report fun(problem: string, image: string?)

---The report that ends a listing at its first problem.
---@type data.Report
return function(problem) mistake.raise("%s", problem) end
