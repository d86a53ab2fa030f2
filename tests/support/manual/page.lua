-- nnlua page.lua PAGE: runs the Lua of a page of the manual, in the working folder.
local page, home = arg[1], arg[0]:match "^(.*)/tests/support/"
package.path = package.path .. ";" .. home .. "/?.lua"

local code = require("tests.support.manual.blocks").lua(require("sys").read(home .. "/" .. page))
local provide = require("tests.support.manual.givens")[page]
for name, value in pairs(provide and provide() or {}) do _G[name] = value end
_G.arg = { [0] = page }
assert(load(code, "@" .. page))()
