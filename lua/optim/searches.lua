-- Torch7's optimizers that search along lines, for losses that are the same at every call.
local evaluate = require "optim.evaluate"
---@class optim
local optim = require "optim"
local torch = require "torch"

---@alias optim.Probe {step: number, loss: number, slope: number, gradient: torch.Tensor}

---Where the cubic through two probes is least, if that is well between them, and otherwise their middle.
---@param a optim.Probe
---@param b optim.Probe
local function between(a, b)
  local width = b.step - a.step
  local d1 = a.slope + b.slope - 3 * (b.loss - a.loss) / width
  local d2 = math.sqrt(d1 ^ 2 - a.slope * b.slope) * (width > 0 and 1 or -1)
  local share = 1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)
  return a.step + width * (share >= 0.01 and share <= 0.99 and share or 0.5)
end

---Moves x along a direction to where the strong Wolfe conditions hold, or to the best place that it found.
---@param feval optim.Closure
---@param x torch.Tensor
---@param step number the first to try
---@param direction torch.Tensor
---@param loss number at x, as are the next two
---@param gradient torch.Tensor
---@param slope number along the direction
---@param options {c1: number?, c2: number?, maxIter: integer?}? 1e-4, 0.9 and 20
---@return number loss
---@return torch.Tensor gradient
---@return torch.Tensor x
---@return number step
---@return integer evaluations
function optim.lswolfe(feval, x, step, direction, loss, gradient, slope, options)
  options = options or {}
  local origin, evaluations = x:clone(), 0
  local best, beyond = { step = 0, loss = loss, slope = slope, gradient = gradient:clone() }, nil
  while evaluations < (options.maxIter or 20) do
    local there, g = evaluate("lswolfe", feval, x:add(origin, step, direction))
    local probe = { step = step, loss = there, slope = g:dot(direction), gradient = g:clone() }
    evaluations = evaluations + 1
    if there <= loss + (options.c1 or 1e-4) * step * slope and there < best.loss then
      if probe.slope * (step - best.step) >= 0 then beyond = best end
      best = probe
      if math.abs(probe.slope) <= -(options.c2 or 0.9) * slope then break end
    else
      beyond = probe
    end
    step = beyond and between(best, beyond) or 3 * step
  end
  return best.loss, best.gradient, x:add(origin, best.step, direction), best.step, evaluations
end

---The gradient times the inverse Hessian that the remembered steps imply, negated.
---@param history {move: torch.Tensor, change: torch.Tensor, curvature: number}[]
---@param gradient torch.Tensor
local function quasi_newton(history, gradient)
  local direction, shares, latest = -gradient, {}, history[#history]
  for i = #history, 1, -1 do
    shares[i] = history[i].move:dot(direction) / history[i].curvature
    direction:add(-shares[i], history[i].change)
  end
  if latest then direction:mul(latest.curvature / latest.change:dot(latest.change)) end
  for i, past in ipairs(history) do
    direction:add(shares[i] - past.change:dot(direction) / past.curvature, past.move)
  end
  return direction
end

---Up to `maxIter` steps of L-BFGS: of `learningRate`, or found by a `lineSearch` such as `optim.lswolfe`.
---@param feval optim.Closure
---@param x torch.Tensor
---@param config table? maxIter = 20, maxEval, nCorrection = 100, learningRate = 1, tolFun = 1e-5, tolX = 1e-9
---@param state table?
---@return torch.Tensor x
---@return number[] losses from that at the start
---@return integer evaluations
function optim.lbfgs(feval, x, config, state)
  config = config or {}
  state = state or config
  state.history = state.history or {}
  local most, flat, still = config.maxIter or 20, config.tolFun or 1e-5, config.tolX or 1e-9
  local loss, g = evaluate("lbfgs", feval, x)
  local losses, evaluations = { loss }, 1
  for iteration = 1, most do
    if g:norm(1) <= flat then break end
    local change = state.move and g - state.gradient
    local curvature = change and change:dot(state.move) or 0
    if curvature > 1e-10 then
      table.insert(state.history, { move = state.move, change = change, curvature = curvature })
    end
    if #state.history > (config.nCorrection or 100) then table.remove(state.history, 1) end

    local direction = quasi_newton(state.history, g)
    local slope, step = g:dot(direction), (config.learningRate or 1) * (state.move and 1 or math.min(1, 1 / g:norm(1)))
    if slope > -still then break end
    local used, _ = 1, nil
    state.gradient = g:clone()
    if config.lineSearch then
      loss, g, _, step, used = config.lineSearch(feval, x, step, direction, loss, g, slope, config.lineSearchOptions)
    else
      x:add(step, direction)
    end
    state.move = direction * step
    if not config.lineSearch then
      if iteration == most then break end -- the next call evaluates here
      loss, g = evaluate("lbfgs", feval, x)
    end
    losses[#losses + 1], evaluations = loss, evaluations + used
    local is_stuck = state.move:norm(1) <= still or math.abs(loss - losses[#losses - 1]) < still
    if is_stuck or evaluations >= (config.maxEval or most * 1.25) then break end
  end
  return x, losses, evaluations
end

---Up to `maxIter` steps of Polak and Ribière's conjugate gradients, each with a line search.
---@param feval optim.Closure
---@param x torch.Tensor
---@param config table? maxIter = 20, maxEval = 1.25 * maxIter, and the Wolfe constants rho = 0.01 and sig = 0.5
---@return torch.Tensor x
---@return number[] losses from that at the start
---@return integer evaluations
function optim.cg(feval, x, config)
  config = config or {}
  local most, wolfe = config.maxIter or 20, { c1 = config.rho or 0.01, c2 = config.sig or 0.5 }
  local loss, g = evaluate("cg", feval, x)
  local losses, evaluations, direction = { loss }, 1, -g
  local slope = g:dot(direction)
  local step = 1 / (1 - slope)
  while #losses <= most and slope < 0 and evaluations < (config.maxEval or most * 1.25) do
    local before = g:clone()
    local used, _
    loss, g, _, step, used = optim.lswolfe(feval, x, step, direction, loss, g, slope, wolfe)
    losses[#losses + 1], evaluations = loss, evaluations + used
    if step == 0 then break end
    direction:mul(math.max(0, g:dot(g - before) / before:dot(before))):csub(g)
    if g:dot(direction) >= 0 then direction = -g end
    local next_slope = g:dot(direction)
    step, slope = step * math.min(100, slope / next_slope), next_slope
  end
  return x, losses, evaluations
end

---Compares a closure's gradient with finite differences, for which x should be double.
---@param feval optim.Closure
---@param x torch.Tensor
---@param step number? 1e-7
---@return number error the norm of their difference over that of their sum
---@return torch.Tensor gradient
---@return torch.Tensor estimate
function optim.checkgrad(feval, x, step)
  step = step or 1e-7
  local gradient = select(2, evaluate("checkgrad", feval, x)):clone()
  local elements, slopes = x:view(-1), {}
  for i, value in ipairs(elements:totable()) do
    local function loss_at(shift)
      elements[i] = value + shift
      return (feval(x))
    end
    slopes[i] = (loss_at(step) - loss_at(-step)) / (2 * step)
    elements[i] = value
  end
  local estimate = torch.tensor(slopes, x:dtype()):viewAs(x)
  return gradient:dist(estimate) / (gradient + estimate):norm(), gradient, estimate
end
