-- The curves along which recall (x) and precision (y) give an F of 0.1, 0.2, ... 0.9. Each ends at a recall of 1.
local STEPS = 32

---@type report.Point[][]
local curves = {}

for tenth = 1, 9 do
  local f, points = tenth / 10, {}
  local least = f / (2 - f) -- of recall and of precision, where the other is 1
  for step = 0, STEPS do
    local ratio = least ^ (1 - 2 * step / STEPS) -- of recall to precision: short steps where the curve bends
    points[step + 1] = { x = f * (1 + ratio) / 2, y = f * (1 + 1 / ratio) / 2 }
  end
  curves[tenth] = points
end

return curves
