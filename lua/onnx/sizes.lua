-- A free size is known only by its samples: its value in each recording. At run time it is read from a tensor that has
-- a dimension with the same samples, or computed from such dimensions.
local sizes = {}

---@class onnx.FreeSize
---@field samples integer[]

---Equal sizes are the same Lua value.
---@alias onnx.Size any an integer or an onnx.FreeSize

local MAX_FACTORS = 4

local interned = setmetatable({}, { __mode = "v" })

---@param samples integer[]
---@return onnx.Size
function sizes.of(samples)
  local is_free = false
  for _, sample in ipairs(samples) do is_free = is_free or sample ~= samples[1] end
  if not is_free then return samples[1] end
  local key = table.concat(samples, " ")
  local size = interned[key] or { samples = samples }
  interned[key] = size
  return size
end

---@param size onnx.Size
---@return boolean
function sizes.isFree(size) return type(size) == "table" end

---@param list onnx.Size[]
---@return boolean
function sizes.anyFree(list)
  for _, size in ipairs(list) do
    if sizes.isFree(size) then return true end
  end
  return false
end

---@param fn fun(a: integer, b: integer): integer
---@param a onnx.Size
---@param b onnx.Size
---@return onnx.Size
function sizes.combine(fn, a, b)
  local free = sizes.isFree(a) and a or sizes.isFree(b) and b
  if not free then return fn(a, b) end
  local samples = {}
  for i in ipairs(free.samples) do
    samples[i] = fn(sizes.isFree(a) and a.samples[i] or a, sizes.isFree(b) and b.samples[i] or b)
  end
  return sizes.of(samples)
end

---(times * the product of the factors + plus) / over, which divides exactly.
---@alias onnx.Formula {factors: onnx.FreeSize[], times: integer, plus: integer, over: integer}

---@param a integer
---@param b integer
---@return integer
local function gcd(a, b) return b == 0 and math.abs(a) or gcd(b, a % b) end

---Two samples fix the line, and the others test it.
---@param wanted integer[]
---@param product integer[]
---@return onnx.Formula?
local function fit_line(wanted, product)
  local times, over = wanted[2] - wanted[1], product[2] - product[1]
  if over == 0 then return nil end
  local common = gcd(times, over) * (over < 0 and -1 or 1)
  times, over = times // common, over // common
  local plus = wanted[1] * over - times * product[1]
  for i, sample in ipairs(wanted) do
    if sample * over ~= times * product[i] + plus then return nil end
  end
  if over > 1 and plus ~= 0 then return nil end -- more likely a rounded quotient, which other sizes would break
  return { factors = {}, times = times, plus = plus, over = over }
end

---@param wanted integer[]
---@param known onnx.FreeSize[]
---@param from integer the first of `known` that may be used
---@param count integer of factors still to choose
---@param product onnx.Size of those chosen
---@return onnx.Formula?
local function search(wanted, known, from, count, product)
  if count == 0 then return sizes.isFree(product) and fit_line(wanted, product.samples) or nil end
  for i = from, #known do
    local larger = sizes.combine(function(a, b) return a * b end, product, known[i])
    local formula = search(wanted, known, i, count - 1, larger)
    if formula then
      table.insert(formula.factors, 1, known[i])
      return formula
    end
  end
end

---The simplest formula in the known sizes that gives every sample of `size`.
---@param size onnx.FreeSize
---@param known onnx.FreeSize[]
---@return onnx.Formula?
function sizes.explain(size, known)
  for count = 1, MAX_FACTORS do
    local formula = search(size.samples, known, 1, count, 1)
    if formula then return formula end
  end
end

return sizes
