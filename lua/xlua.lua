-- Torch7's `xlua`: the progress bar that its tutorials use.
local sys = require "sys"

local xlua = {}

local WIDTH = 40

---Redraws a progress bar, if standard error is a terminal.
---@param done number
---@param total number
function xlua.progress(done, total)
  if not sys.isatty(io.stderr) then return end
  local filled = total > 0 and math.floor(WIDTH * math.min(done / total, 1)) or WIDTH
  io.stderr:write(("\r[%s%s] %s/%s%s"):format(("="):rep(filled), ("."):rep(WIDTH - filled), done, total,
    done >= total and "\n" or ""))
end

return xlua
