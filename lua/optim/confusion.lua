---@class optim
---@field ConfusionMatrix fun(count: any, names: string[]?): optim.ConfusionMatrix
local optim = require "optim"
local torch = require "torch"

---Counts of each true class, by row, against each predicted one. Printing it brings its scores up to date.
---@class optim.ConfusionMatrix
---@field mat torch.Tensor
---@field nclasses integer
---@field classes string[]
---@field valids torch.Tensor each class's share that was right; NaN if it has not come
---@field unionvalids torch.Tensor each class's intersection over union
---@field totalValid number the share of all samples that was right
---@field averageValid number the mean of `valids` over the classes that have come
---@field averageUnionValid number the same of `unionvalids`
local Confusion = torch.class("optim.ConfusionMatrix", nil, optim)

---@param count any how many classes, or an array of their names
---@param names string[]?
function Confusion:__init(count, names)
  local is_list = type(count) == "table"
  self.nclasses = require("nn.define").count("the number of classes", is_list and #count or count)
  self.classes = is_list and count --[=[@as string[]]=] or names or {}
  self.mat = torch.LongTensor(self.nclasses, self.nclasses)
  self:zero()
end

---Forgets every sample.
function Confusion:zero()
  self.mat:zero()
  self.valids, self.unionvalids = torch.FloatTensor(self.nclasses), torch.FloatTensor(self.nclasses)
  self.totalValid, self.averageValid, self.averageUnionValid = 0, 0, 0
end

---@param x torch.Tensor N labels, or N rows of scores
---@param count integer
local function labels_of(x, count)
  if x:dim() == 1 or x:dim() == 2 and x:size(2) == 1 then return x:long():reshape(x:size(1)) end
  if x:dim() ~= 2 or x:size(2) ~= count then
    torch.fail("expected labels, or rows of %d scores, but got size %s", count, table.concat(x:size(), "x"))
  end
  return (select(2, x:max(2)):select(2, 1))
end

---Counts a batch. A target below 1 is left out.
---@param predictions torch.Tensor N labels, or N rows of scores
---@param targets torch.Tensor likewise
function Confusion:batchAdd(predictions, targets)
  local count = self.nclasses
  local predicted, wanted = labels_of(predictions, count), labels_of(targets, count)
  if predicted:size(1) ~= wanted:size(1) then
    torch.fail("there are %d predictions for %d targets", predicted:size(1), wanted:size(1))
  end
  local is_known = wanted:ge(1)
  predicted, wanted = predicted[is_known], wanted[is_known]
  local labels = torch.cat(predicted, wanted)
  local outside = labels[labels:lt(1) + labels:gt(count)]
  if outside:nElement() > 0 then torch.fail("the class %d is outside 1 to %d", outside[1], count) end
  self.mat:view(-1):indexAdd(1, (wanted - 1) * count + predicted, 1)
end

---Counts one sample.
---@param prediction number|torch.Tensor a label, or each class's score
---@param target number|torch.Tensor likewise
function Confusion:add(prediction, target)
  local function as_batch(x) return type(x) == "number" and torch.tensor({ x }, "double") or x:reshape(1, -1) end
  self:batchAdd(as_batch(prediction), as_batch(target))
end

---Brings the scores up to date.
function Confusion:updateValids()
  local counts = self.mat:double()
  local right, actual = counts:diag(), counts:sum(2):view(-1)
  local valids, unions, has_come = right / actual, right / (actual + counts:sum(1):view(-1) - right), actual:gt(0)
  self.valids, self.unionvalids, self.totalValid = valids:float(), unions:float(), right:sum() / actual:sum()
  self.averageValid = valids[has_come]:sum() / has_come:sum()
  self.averageUnionValid = unions[has_come]:sum() / has_come:sum()
end

function Confusion:__tostring__()
  self:updateValids()
  local function percent(share) return share == share and ("%7.3f%%"):format(100 * share) or "       -" end
  local lines, cell = { "ConfusionMatrix (rows are the true classes):" }, "%" .. #tostring(self.mat:max()) + 2 .. "d"
  for class, row in ipairs(self.mat:totable()) do
    for i, count in ipairs(row) do row[i] = cell:format(count) end
    local name = self.classes[class] or class
    lines[#lines + 1] = ("%s  %s  %s"):format(table.concat(row), percent(self.valids[class]), name)
  end
  lines[#lines + 1] = "mean of classes: " .. percent(self.averageValid)
  lines[#lines + 1] = "mean IoU:        " .. percent(self.averageUnionValid)
  lines[#lines + 1] = "all samples:     " .. percent(self.totalValid)
  return table.concat(lines, "\n")
end
