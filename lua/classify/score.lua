-- A classifier's logits, and how often they are right.
local Meters = require "train.meters"
local mistake = require "nnlua.mistake"
local torch = require "torch"

local score = {}

-- An image's logits do not depend on the rest of its batch, and on a CPU a larger batch only costs memory.
local BATCH_PIXELS = 16 * 224 * 224

---A network's own logits, without those of its side heads.
---@param output torch.Tensor|torch.Tensor[]
---@param count integer images
---@param classes integer
---@return torch.Tensor
function score.logits(output, count, classes)
  local logits = type(output) == "table" and output[1] or output
  if torch.isTensor(logits) and logits:dim() == 2 and logits:size(1) == count and logits:size(2) >= classes then
    return logits
  end
  local found = torch.isTensor(logits) and table.concat(logits:size(), "x") or "a " .. type(logits)
  return mistake.raise("the model must give %dx%d logits for %d images, and gave %s", count, classes, count, found)
end

---@param model nn.Module in evaluation mode
---@param images torch.Tensor
---@param classes integer
---@return torch.Tensor logits
function score.forward(model, images, classes)
  local parts = images:split(math.max(1, BATCH_PIXELS // (images:size(3) * images:size(4))), 1)
  for i, part in ipairs(parts) do parts[i] = score.logits(model:forward(part), part:size(1), classes) end
  return torch.cat(parts, 1)
end

---For each image, 1 if its label has the largest logit; and 1 if it has one of the five largest.
---@param logits torch.Tensor
---@param labels torch.Tensor
---@return torch.Tensor top1
---@return torch.Tensor top5
function score.hits(logits, labels)
  local _, guesses = logits:topk(math.min(5, logits:size(2)), 2, true)
  local right = guesses:eq(labels:view(-1, 1)):double()
  return right:select(2, 1), right:sum(2):view(-1)
end

---What to show for a label.
---@param classes classify.Classes?
---@param label integer
---@return string
function score.title(classes, label)
  return classes and (classes.titles or classes)[label] or ("class %d"):format(label - 1)
end

---Meters of the loss, and of the shares of labels that were first and among the first five.
---@return train.Meters
function score.meters() return Meters { "loss", "accuracy", "accuracy5" } end

---Their latest values and their means, as the original's log lines end.
---@param meters train.Meters
---@return string
function score.summary(meters)
  local loss, top1, top5 = meters.loss, meters.accuracy, meters.accuracy5
  return ("Loss %.4f (%.4f)\tPrec@1 %.3f (%.3f)\tPrec@5 %.3f (%.3f)"):format(loss.latest, loss.mean,
    100 * top1.latest, 100 * top1.mean, 100 * top5.latest, 100 * top5.mean)
end

return score
