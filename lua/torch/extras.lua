-- Torch7's less common tensor functions, made of the common ones, so that their gradients are derived.
---@class torch
local torch = require "torch"
---@class torch.Tensor
---@field cinv fun(self: torch.Tensor): torch.Tensor # Replaces each element by its reciprocal.
---@field trunc fun(self: torch.Tensor): torch.Tensor # Rounds each element towards zero.
---@field frac fun(self: torch.Tensor): torch.Tensor # Keeps each element's fraction, with its sign.
---@field fmod fun(self: torch.Tensor, divisor: torch.Operand): torch.Tensor # Keeps C's remainders.
---@field atan2 fun(self: torch.Tensor, x: torch.Tensor): torch.Tensor # Replaces each y by the angle of (x, y).
---@field lerp fun(self: torch.Tensor, to: torch.Tensor, weight: number): torch.Tensor # Moves part of the way to `to`.
---@field diag torch.Along # A new matrix from a diagonal, or a matrix's diagonal.
---@field tril torch.Along # A copy with zeros above a diagonal.
---@field triu torch.Along # A copy with zeros below a diagonal.
---@field cumprod torch.Along # The running products along a dimension.
---@field kthvalue torch.Ranking # The k-th smallest elements along a dimension, and their indices.
---@field median torch.Ranking # The lower medians along a dimension, and their indices.
---@field histc torch.Along # Counts of the elements in equal bins.
---@field multinomial torch.Along # Indices drawn in proportion to each row's weights.
---@field renorm fun(self: torch.Tensor, p: number, dim: integer, most: number): torch.Tensor # Caps each slice's norm.
local Tensor = require("torch.core").methods

---The reciprocal of each element.
---@param x torch.Tensor
---@return torch.Tensor
function torch.cinv(x) return torch.div(1, x) end

---Each element rounded towards zero.
---@param x torch.Tensor
---@return torch.Tensor
function torch.trunc(x) return torch.where(x:lt(0), torch.ceil(x), torch.floor(x)) end

---Each element's fraction, with its sign.
---@param x torch.Tensor
---@return torch.Tensor
function torch.frac(x) return x - torch.trunc(x) end

---Remainders with the dividend's sign, as in C.
---@param x torch.Tensor
---@param divisor torch.Operand
---@return torch.Tensor
function torch.fmod(x, divisor)
  return torch.remainder(torch.abs(x), torch.abs(divisor --[[@as any]])):cmul(torch.sign(x))
end

---The angle of each point (x, y), from -pi to pi.
---@param y torch.Tensor
---@param x torch.Tensor
---@return torch.Tensor
function torch.atan2(y, x)
  local steep, side = torch.abs(y):gt(torch.abs(x)), torch.where(y:lt(0), -1, 1):typeAs(y)
  local divisor = torch.where(steep, y, x)
  local angle = torch.atan(torch.where(steep, x, y) / torch.where(divisor:eq(0), 1, divisor))
  return torch.where(steep, side * (math.pi / 2) - angle, torch.where(x:lt(0), angle + side * math.pi, angle))
end

---from + weight * (to - from).
---@param from torch.Tensor
---@param to torch.Tensor
---@param weight number
---@return torch.Tensor
function torch.lerp(from, to, weight) return from + (to - from) * weight end

---A copy in which each slice across a dimension is scaled down until its norm is at most `most`.
---@param x torch.Tensor
---@param p number
---@param dim integer
---@param most number
---@return torch.Tensor
function torch.renorm(x, p, dim, most)
  local slices = x:transpose(1, dim)
  local rows = slices:reshape(slices:size(1), -1)
  local norms = rows:norm(p, 2)
  return rows:cmul(torch.where(norms:gt(most), most / (norms + 1e-7), 1)):viewAs(slices):transpose(1, dim):clone()
end

for _, name in ipairs { "cinv", "trunc", "frac", "fmod", "atan2", "lerp", "renorm" } do
  local compute = torch[name]
  Tensor[name] = function(self, ...) return self:copy(compute(self, ...)) end
end

---@param first integer
---@param count integer
---@param step integer?
---@return torch.Tensor long
local function counting(first, count, step)
  return torch.empty("long", count):fill(step or 1):cumsum():add(first - (step or 1))
end

---Each element's column less its row.
---@param name string
---@param x torch.Tensor
local function diagonals(name, x)
  if x:dim() ~= 2 then torch.fail("%s: expected a matrix, but got %d dimensions", name, x:dim()) end
  return counting(1, x:size(2)) - counting(1, x:size(1)):unsqueeze(2)
end

---A copy with zeros above a diagonal.
---@param x torch.Tensor
---@param diagonal integer? 0 is the main one, and 1 the next above it
---@return torch.Tensor
function torch.tril(x, diagonal) return torch.where(diagonals("tril", x):le(diagonal or 0), x, 0) end

---A copy with zeros below a diagonal.
---@param x torch.Tensor
---@param diagonal integer? 0
---@return torch.Tensor
function torch.triu(x, diagonal) return torch.where(diagonals("triu", x):ge(diagonal or 0), x, 0) end

---A matrix with a vector on a diagonal, or a matrix's diagonal as a vector.
---@param x torch.Tensor
---@param diagonal integer? 0
---@return torch.Tensor
function torch.diag(x, diagonal)
  diagonal = diagonal or 0
  if x:dim() ~= 1 then return x:maskedSelect(diagonals("diag", x):eq(diagonal)) end
  local side = x:size(1) + math.abs(diagonal)
  local places = counting(diagonal < 0 and 1 - diagonal * side or 1 + diagonal, x:size(1), side + 1)
  return torch.indexCopy(torch.empty(x:dtype(), side * side):zero(), 1, places, x):view(side, side)
end

---The running products along a dimension.
---@param x torch.Tensor
---@param dim integer? 1
---@return torch.Tensor
function torch.cumprod(x, dim)
  local slices = x:split(1, dim or 1)
  for i = 2, #slices do slices[i] = torch.cmul(slices[i - 1], slices[i]) end
  return torch.cat(slices, dim or 1)
end

---The k-th smallest elements along a dimension, and their indices.
---@param x torch.Tensor
---@param k integer
---@param dim integer? the last
---@return torch.Tensor values
---@return torch.Tensor indices
function torch.kthvalue(x, k, dim)
  local values, indices = x:topk(k, dim or -1)
  return values:narrow(dim or -1, k, 1):clone(), indices:narrow(dim or -1, k, 1):clone()
end

---The medians along a dimension, the lower of two, and their indices.
---@param x torch.Tensor
---@param dim integer? the last
---@return torch.Tensor values
---@return torch.Tensor indices
function torch.median(x, dim) return torch.kthvalue(x, (x:size(dim or -1) + 1) // 2, dim) end

---How many elements fall in each of some equal bins.
---@param x torch.Tensor
---@param bins integer? 100
---@param low number? with `high`, the elements' own range unless they differ
---@param high number?
---@return torch.Tensor
function torch.histc(x, bins, low, high)
  local values = x:detach():double():reshape(-1)
  bins, low, high = bins or 100, low or 0, high or 0
  if low == high then low, high = values:min(1):item(), values:max(1):item() end
  if low == high then low, high = low - 1, high + 1 end
  values = values[values:ge(low):cmul(values:le(high))]
  local places = values:csub(low):mul(bins / (high - low)):long():add(1):cmin(bins)
  return torch.empty("long", bins):zero():indexAdd(1, places, 1):typeAs(x)
end

---Indices drawn with chances in proportion to a vector of weights, or to each row of a matrix.
---@param weights torch.Tensor
---@param count integer
---@param replacement boolean? whether an index may come again
---@return torch.Tensor
function torch.multinomial(weights, count, replacement)
  weights = weights:detach():double()
  if not weights:ge(0):all() or weights:gt(0):sum(-1):lt(replacement and 1 or count):any() then
    torch.fail("multinomial: the weights cannot be negative, and %d draws need more that are positive", count)
  end
  if replacement then
    local bounds, sizes = weights:cumsum(-1), weights:size()
    sizes[#sizes] = count
    local draws = torch.empty("double", sizes):uniform():cmul(bounds:narrow(-1, -1, 1))
    return draws:unsqueeze(-1):ge(bounds:unsqueeze(-2)):sum(-1):select(-1, 1):long() + 1
  end
  -- Each index waits an exponential time with its weight as the rate, and the first to come are drawn.
  local waits = torch.fullLike(weights, 0):uniform():neg():log1p():neg():cdiv(weights)
  return (select(2, waits:topk(count, -1)))
end

for _, name in ipairs { "tril", "triu", "diag", "cumprod", "kthvalue", "median", "histc", "multinomial" } do
  Tensor[name] = torch[name]
end

---Powers of ten, from 10^first to 10^last.
---@param first number
---@param last number
---@param count integer? 100
---@return torch.Tensor
function torch.logspace(first, last, count) return 10 ^ torch.linspace(first, last, count) end

---1 with this chance, and otherwise 0.
---@param chance number? 0.5
---@return integer
function torch.bernoulli(chance) return torch.uniform() < (chance or 0.5) and 1 or 0 end

---Seeds the generator from the clock, and returns the seed.
---@return integer
function torch.seed()
  local seed = math.floor(require("sys.core").time() * 1e6)
  torch.manualSeed(seed)
  return seed
end

---A copy of every window of `size` slices along a dimension, `step` apart. A new last dimension runs along a window.
---@param dim integer
---@param size integer
---@param step integer
---@return torch.Tensor
function Tensor:unfold(dim, size, step)
  local sizes, length = self:size(), self:size(dim)
  if size < 1 or size > length or step < 1 then
    torch.fail("unfold: %d slices have no windows of %s, %s apart", length, size, step)
  end
  dim = dim < 0 and dim + #sizes + 1 or dim
  sizes[dim] = (length - size) // step + 1
  local places = counting(0, sizes[dim], step):unsqueeze(2) + counting(1, size)
  local order = counting(1, #sizes + 1):totable()
  table.insert(sizes, dim + 1, size)
  table.insert(order, table.remove(order, dim + 1))
  return self:index(dim, places:view(-1)):view(sizes):permute(table.unpack(order)):clone()
end

---Whether it has these sizes.
---@param sizes integer[]
---@return boolean
function Tensor:isSize(sizes) return table.concat(self:size(), "x") == table.concat(sizes, "x") end

---Like `apply`, with the elements of another tensor as `fn`'s second argument.
---@param other torch.Tensor
---@param fn fun(element: number, other: number): number?
---@return torch.Tensor self
function Tensor:map(other, fn) return self:map2(other, other, function(a, b) return fn(a, b) end) end

---Like `apply`, with the elements of two other tensors as `fn`'s next arguments.
---@param first torch.Tensor
---@param second torch.Tensor
---@param fn fun(element: number, first: number, second: number): number?
---@return torch.Tensor self
function Tensor:map2(first, second, fn)
  local count, i = self:nElement(), 0
  local firsts, seconds = first:reshape(count):totable(), second:reshape(count):totable()
  return self:apply(function(element)
    i = i + 1
    return fn(element, firsts[i], seconds[i])
  end)
end

---The cross-correlation of H x W with a matrix, or of C x H x W with K x C x R x S filters.
---@param x torch.Tensor
---@param kernel torch.Tensor
---@param extent ("V"|"F")? where the kernel fits, which is the default, or wherever it touches
---@return torch.Tensor
function torch.xcorr2(x, kernel, extent)
  local is_matrix = x:dim() == 2 and kernel:dim() == 2
  if not is_matrix and (x:dim() ~= 3 or kernel:dim() ~= 4) then
    torch.fail "expected two matrices, or CxHxW and KxCxRxS filters"
  end
  if is_matrix then x, kernel = x:unsqueeze(1), kernel:unsqueeze(1):unsqueeze(1) end
  local window = extent == "F" and { padH = kernel:size(3) - 1, padW = kernel:size(4) - 1 } or {}
  local result = require("nn.core").conv(x:unsqueeze(1), kernel, nil, window)[1]
  return is_matrix and result[1] or result
end

---The same as `xcorr2`, with the kernel turned half round: a true convolution.
---@param x torch.Tensor
---@param kernel torch.Tensor
---@param extent ("V"|"F")?
---@return torch.Tensor
function torch.conv2(x, kernel, extent)
  for dim = -2, -1 do kernel = kernel:index(dim, counting(kernel:size(dim), kernel:size(dim), -1)) end
  return torch.xcorr2(x, kernel, extent)
end
