-- Lengths of time, as flags give them.
local times = {}

local SECONDS = { s = 1, m = 60, h = 3600, d = 86400 }

---Reads a time such as 90s, 15m, 2h or 1.5d. Without a unit it is in seconds.
---@param text string
---@return number? seconds nil if it is malformed
function times.seconds(text)
  local number, unit = text:match("^(%d+%.?%d*)([smhd]?)$")
  local seconds = number and tonumber(number) * (SECONDS[unit] or 1.0)
  return seconds ~= 0 and seconds or nil
end

---Reads a value of --checkpoint-every.
---@param text string
---@return {steps: integer?, seconds: number?}? nil if it is malformed
function times.period(text)
  local seconds = times.seconds(text)
  if not seconds or text:find "%a" then return seconds and { seconds = seconds } end
  return math.type(tonumber(text)) == "integer" and { steps = tonumber(text) } or nil
end

return times
